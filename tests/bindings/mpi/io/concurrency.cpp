// What goes on at the same time. A case that needs help from a rank that gives none never ends.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "cases.hpp"

namespace {

void compute_until_size(const char* path, size_t bytes) {
  while (contents_of(path).size() < bytes) usleep(1000);
}

}  // namespace

void busy_keeper() {
  MPI_File file = open_file("busy", kCreate | MPI_MODE_DELETE_ON_CLOSE);
  if (rank == 0) compute_until_size("busy", 20 * sizeof rank * (size - 1));
  for (int index = 0; index < 20; ++index) {
    MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  }
  MPI_File_sync(file);
  EXPECT(std::ranges::count(ints_in("busy"), rank) == 20);
  MPI_File_close(&file);
}

// All ranks write and read the same scattered blocks, each with a system call of its own.
void atomic_mode() {
  constexpr int kInts = 400;
  MPI_File file = open_file("atomic", kCreate | MPI_MODE_DELETE_ON_CLOSE,
                            {{"romio_ds_read", "disable"}, {"romio_ds_write", "disable"}});
  MPI_Datatype scattered = every_other_int(kInts);
  MPI_File_set_view(file, 0, MPI_INT, scattered, "native", MPI_INFO_NULL);
  MPI_Type_free(&scattered);
  MPI_File_set_atomicity(file, 1);
  int is_atomic = 0;
  MPI_File_get_atomicity(file, &is_atomic);
  EXPECT(is_atomic == 1);
  for (int round = 0; round < 50; ++round) {
    const std::vector<int> own(kInts, round * size + rank);
    std::vector<int> found(kInts);
    MPI_Request request = MPI_REQUEST_NULL;
    (round % 5 == 0 ? MPI_File_iwrite_at_all : MPI_File_iwrite_at)(file, 0, own.data(), kInts,
                                                                   MPI_INT, &request);
    if (round == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, found.data(), kInts, MPI_INT, MPI_STATUS_IGNORE);
    EXPECT(std::ranges::count(found, found[0]) == kInts);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_File_close(&file);
}

// The view's gaps belong to a thread that uses no MPI and takes no lock.
void other_writers() {
  constexpr int kBlocks = 2000;
  MPI_File file = open_file("gaps", kCreate | MPI_MODE_DELETE_ON_CLOSE);
  MPI_Datatype tile = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_INT, 0, 8L * size, &tile);
  MPI_Type_commit(&tile);
  MPI_File_set_view(file, 8L * rank, MPI_INT, tile, "native", MPI_INFO_NULL);
  MPI_Type_free(&tile);
  std::thread other([] {
    const int descriptor = open("gaps", O_WRONLY);
    for (int block = 0; block < kBlocks; ++block) {
      EXPECT(pwrite(descriptor, &size, 4, 8L * (block * size + rank) + 4) == 4);
      if (block % 100 == 0) usleep(1000);
    }
    close(descriptor);
  });
  const std::vector<int> own(kBlocks, size);
  for (int round = 0; round < 30; ++round) {
    (round % 2 == 0 ? MPI_File_write_at : MPI_File_write_at_all)(file, 0, own.data(), kBlocks,
                                                                 MPI_INT, MPI_STATUS_IGNORE);
  }
  other.join();
  MPI_Barrier(world);
  EXPECT(ints_in("gaps") == std::vector(2 * kBlocks * size, size));
  MPI_File_close(&file);
}

void background() {
  MPI_File file =
      open_file("background", kCreate | MPI_MODE_DELETE_ON_CLOSE, {{"cb_buffer_size", "64"}});
  set_cyclic_view(file, 1);
  const std::vector<int> own(100, rank);
  MPI_Request request = MPI_REQUEST_NULL;

  // Each rank begins only once the one before has returned. Then none makes a call until the end.
  if (rank > 0) MPI_Recv(nullptr, 0, MPI_INT, rank - 1, 0, world, MPI_STATUS_IGNORE);
  MPI_File_iwrite_all(file, own.data(), 100, MPI_INT, &request);
  if (rank + 1 < size) MPI_Send(nullptr, 0, MPI_INT, rank + 1, 0, world);
  compute_until_size("background", 100 * sizeof(int) * size);
  MPI_Wait(&request, MPI_STATUS_IGNORE);

  // The disk is stuck, on a lock that this thread holds.
  MPI_File_set_atomicity(file, 1);
  const int descriptor = open("background", O_RDWR);
  struct flock lock {};
  lock.l_type = F_RDLCK;
  EXPECT(fcntl(descriptor, F_OFD_SETLK, &lock) == 0);
  MPI_Barrier(world);
  MPI_File_iwrite(file, own.data(), 100, MPI_INT, &request);
  int is_done = 0;
  MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
  EXPECT(is_done == 0);
  MPI_Barrier(world);
  close(descriptor);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Barrier(world);
  EXPECT(std::ranges::count(ints_in("background"), rank) == 200);
  MPI_File_close(&file);
}

// Threads share both pointers of one file, and make collective calls on a file each.
void threads() {
  constexpr int kThreads = 3;
  constexpr int kRounds = 30;
  constexpr int kAmode = kCreate | MPI_MODE_DELETE_ON_CLOSE;
  MPI_File log = open_file("log", kAmode);
  MPI_File columns = open_file("columns", kAmode);
  set_cyclic_view(columns, 1);
  std::vector<std::thread> all;
  all.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    MPI_File own = open_file(std::to_string(thread).c_str(), kAmode, {{"cb_buffer_size", "256"}});
    set_cyclic_view(own, 2);
    all.emplace_back([=]() mutable {
      const int writer = rank * kThreads + thread + 1;
      for (int round = 0; round < kRounds; ++round) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_File_iwrite(columns, &writer, 1, MPI_INT, &request);
        MPI_File_write_shared(log, &writer, 1, MPI_INT, MPI_STATUS_IGNORE);
        const std::vector<int> values(50, writer + round);
        std::vector<int> found(50);
        MPI_File_write_at_all(own, 0, values.data(), 50, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at_all(own, 0, found.data(), 50, MPI_INT, MPI_STATUS_IGNORE);
        EXPECT(found == values);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
      }
      MPI_File_close(&own);
    });
  }
  for (std::thread& thread : all) thread.join();
  MPI_Barrier(world);
  for (int writer = 1; writer <= size * kThreads; ++writer) {
    EXPECT(std::ranges::count(ints_in("log"), writer) == kRounds);
    EXPECT(std::ranges::count(ints_in("columns"), writer) == kRounds);
  }
  MPI_File_close(&log);
  MPI_File_close(&columns);
}
