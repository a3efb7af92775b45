// Data that cannot be stored.
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "cases.hpp"

namespace {

int errors_handled = 0;

void count_error(MPI_File*, int*, ...) { ++errors_handled; }

}  // namespace

// In a file system of 1 MiB.
void full_disk() {
  const std::vector<int> own(300'000, rank);
  const int count = static_cast<int>(own.size());
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_File_create_errhandler(count_error, &handler);
  MPI_File file = open_file("full", kCreate | MPI_MODE_DELETE_ON_CLOSE, {{"cb_nodes", "1"}});
  MPI_File_set_errhandler(file, handler);
  MPI_Errhandler_free(&handler);
  const auto expect_no_space = [&](int code) {
    EXPECT(class_of(code) == MPI_ERR_NO_SPACE && says(code, "'full': No space left on device"));
    EXPECT(std::exchange(errors_handled, 0) == 1);
    if (file != MPI_FILE_NULL) EXPECT(MPI_File_set_size(file, 0) == MPI_SUCCESS);
  };

  expect_no_space(MPI_File_preallocate(file, 2 << 20));
  expect_no_space(MPI_File_write_ordered(file, own.data(), count, MPI_INT, MPI_STATUS_IGNORE));
  set_cyclic_view(file, 2);
  expect_no_space(MPI_File_write_at(file, 0, own.data(), count, MPI_INT, MPI_STATUS_IGNORE));
  expect_no_space(MPI_File_write_at_all(file, 0, own.data(), count, MPI_INT, MPI_STATUS_IGNORE));
  MPI_File_write_at_all_begin(file, 0, own.data(), count, MPI_INT);
  expect_no_space(MPI_File_write_at_all_end(file, own.data(), MPI_STATUS_IGNORE));
  EXPECT(MPI_File_write_at_all(file, 0, own.data(), 100, MPI_INT, MPI_STATUS_IGNORE) ==
         MPI_SUCCESS);

  // The blocks lie within the file's size, in pages that cannot be had.
  MPI_File_set_size(file, 64 << 20);
  expect_no_space(MPI_File_write_at(file, 0, own.data(), count, MPI_INT, MPI_STATUS_IGNORE));

  // The request outlives its file.
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_File_iwrite_at_all(file, 0, own.data(), count, MPI_INT, &request);
  MPI_File_close(&file);
  expect_no_space(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

// Only the aggregator has a limit, and only the last rank's data goes past it.
void size_limit() {
  MPI_File file = open_file("limited", kCreate | MPI_MODE_DELETE_ON_CLOSE,
                            {{"cb_nodes", "1"}, {"cb_buffer_size", "4096"}});
  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  set_cyclic_view(file, 1);
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit lowered{8192, limit.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  if (rank == 0) setrlimit(RLIMIT_FSIZE, &lowered);
  const bool is_last = rank == size - 1;
  const std::vector<int> own(is_last ? 5000 : 100, rank + 1);
  const int code =
      MPI_File_write_all(file, own.data(), int(own.size()), MPI_INT, MPI_STATUS_IGNORE);
  setrlimit(RLIMIT_FSIZE, &limit);
  EXPECT(class_of(code) == (is_last ? MPI_ERR_NO_SPACE : MPI_SUCCESS));
  if (is_last)
    EXPECT(says(code, "rank 0, the aggregator of this rank's data, cannot write 'limited'"));
  EXPECT(ints_in("limited").at(99 * size + rank) == rank + 1);
  MPI_File_close(&file);
}

// Rank 0 writes for all, and learns of the loss only when it syncs.
void late_errors() {
  MPI_File file = open_file("late", kCreate, {{"cb_nodes", "1"}, {"romio_cb_write", "enable"}});
  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  set_cyclic_view(file, 1);
  failing_call = "fdatasync";
  for (const bool closes : {false, true}) {
    EXPECT(MPI_File_write_all(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    const int code = closes ? MPI_File_close(&file) : MPI_File_sync(file);
    EXPECT(class_of(code) == MPI_ERR_NO_SPACE && says(code, "cannot sync 'late'"));
    EXPECT(rank == 0 || says(code, "on rank 0"));
  }
  EXPECT(file == MPI_FILE_NULL);
}

// As on hosts that each have their own /tmp.
void unshared_folder() {
  const std::string folder = std::to_string(rank);
  EXPECT(mkdir(folder.c_str(), 0700) == 0 && chdir(folder.c_str()) == 0);
  MPI_File file = MPI_FILE_NULL;
  const int code = MPI_File_open(world, "local", kCreate, MPI_INFO_NULL, &file);
  EXPECT(class_of(code) == MPI_ERR_NO_SUCH_FILE &&
         says(code, "file system that their hosts share"));
  EXPECT(rank == 0 || !exists("local"));
}
