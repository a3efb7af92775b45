// Windows and files with a lost member give errors, and can be freed.
#include "tests/bindings/mpi/recovery/cases.hpp"

// Rank 3 dies with a lock that rank 0 waits for, and while the others wait for it in other ways.
void check_windows() {
  constexpr int kInts = 1 << 16;
  MPI_Comm three = MPI_COMM_NULL;
  MPI_Comm_split(world, rank / 3, rank, &three);
  int* allocated = nullptr;
  int* unharmed = nullptr;
  std::vector<int> created(kInts), data(kInts);
  MPI_Win windows[3] = {};
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, world, &allocated, &windows[0]);
  MPI_Win_create(created.data(), kInts * sizeof(int), sizeof(int), MPI_INFO_NULL, world,
                 &windows[1]);
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, three, &unharmed, &windows[2]);
  for (MPI_Win window : windows) MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  *unharmed = 0;
  if (rank == 3) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, windows[0]);
  if (rank == 2) MPI_Win_lock(MPI_LOCK_SHARED, 3, 0, windows[1]);
  meet();

  if (rank == 3) die();
  if (rank == 0) {
    EXPECT_CLASS(MPIX_ERR_PROC_FAILED, MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, windows[0]));
  } else if (rank == 1) {
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Comm_group(world, &all);
    EXPECT_CLASS(MPIX_ERR_PROC_FAILED, MPI_Win_start(all, 0, windows[0]));
    MPI_Group_free(&all);
  } else {
    int code = MPI_SUCCESS;
    while (code == MPI_SUCCESS) {
      MPI_Get(data.data(), kInts, MPI_INT, 3, 0, kInts, MPI_INT, windows[1]);
      code = MPI_Win_flush(3, windows[1]);
    }
    EXPECT_CLASS(MPIX_ERR_PROC_FAILED, code);
  }
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED, MPI_Win_fence(0, windows[0]));

  EXPECT(MPI_Win_fence(0, windows[2]) == MPI_SUCCESS);
  MPI_Accumulate(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, windows[2]);
  EXPECT(MPI_Win_fence(0, windows[2]) == MPI_SUCCESS && *unharmed == (rank == 0 ? 3 : 0));
  for (MPI_Win& window : windows)
    EXPECT(MPI_Win_free(&window) == MPI_SUCCESS && window == MPI_WIN_NULL);
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED,
               MPI_Win_allocate(8, 1, MPI_INFO_NULL, world, &allocated, &windows[0]));
}

void check_files(const char* path) {
  MPI_File file = MPI_FILE_NULL;
  MPI_File left_open = MPI_FILE_NULL;
  EXPECT(MPI_File_open(world, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file) == 0);
  EXPECT(MPI_File_open(world, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &left_open) == 0);
  meet();
  if (rank == 3) die();

  const MPI_Offset place = rank * MPI_Offset{sizeof rank};
  int value = -1;
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED,
               MPI_File_write_at_all(file, place, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  EXPECT(MPI_File_write_at(file, place, &rank, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  EXPECT_CLASS(MPIX_ERR_PROC_FAILED, MPI_File_close(&file));
  EXPECT(file == MPI_FILE_NULL);

  MPI_Comm survivors = MPI_COMM_NULL;
  MPIX_Comm_shrink(world, &survivors);
  EXPECT(MPI_File_open(survivors, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file) == MPI_SUCCESS);
  EXPECT(MPI_File_read_at_all(file, place, &value, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  EXPECT(value == rank && MPI_File_close(&file) == MPI_SUCCESS);
}
