// Jobs that end with a verdict. Rank 1 is at fault.
#include <fcntl.h>
#include <unistd.h>

#include "cases.hpp"

void late_rank() {
  MPI_File file = open_file("stalled", kCreate);
  if (rank == 1) pause();
  MPI_File_write_all(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
}

void stuck_lock_holder() {
  MPI_File file = open_file("stalled", kCreate);
  MPI_File_set_atomicity(file, 1);
  if (rank == 1) hanging_call = "pwrite";
  const int descriptor = open("stalled", O_RDWR);
  for (bool is_free = rank != 1; is_free; usleep(1000)) {
    struct flock lock {};
    lock.l_type = F_WRLCK;
    EXPECT(fcntl(descriptor, F_OFD_GETLK, &lock) == 0);
    is_free = lock.l_type == F_UNLCK;
  }
  MPI_File_write_at(file, 0, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
}

void stuck_sync() {
  MPI_File file = open_file("stalled", kCreate);
  if (rank == 1) hanging_call = "fdatasync";
  MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_sync(file);
}

void skipped_sync() {
  MPI_File file = open_file("stalled", kCreate);
  if (rank != 1) MPI_File_sync(file);
  MPI_File_close(&file);
}
