// usage: mpi_files CASE FOLDER [NUMBER]
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <map>

#include "cases.hpp"

namespace {

bool is_sabotaged(const char* call) {
  while (hanging_call == call) pause();
  if (failing_call != call) return false;
  errno = ENOSPC;
  return true;
}

}  // namespace

// These take the place of the C library's, as a file system that reports errors late, or hangs.
extern "C" {
#pragma GCC visibility push(default)

ssize_t pwrite(int descriptor, const void* data, size_t bytes, off_t offset) {
  return is_sabotaged("pwrite") ? -1 : syscall(SYS_pwrite64, descriptor, data, bytes, offset);
}

int fdatasync(int descriptor) {
  return is_sabotaged("fdatasync") ? -1 : static_cast<int>(syscall(SYS_fdatasync, descriptor));
}

#pragma GCC visibility pop
}

MPI_File open_file(const char* name, int amode, const HintList& hints) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  for (const auto& [key, value] : hints) MPI_Info_set(info, key.c_str(), value.c_str());
  MPI_File file = MPI_FILE_NULL;
  EXPECT(MPI_File_open(world, name, amode, info, &file) == MPI_SUCCESS);
  MPI_Info_free(&info);
  MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
  return file;
}

void set_cyclic_view(MPI_File file, int block_ints) {
  const MPI_Aint block_bytes = block_ints * sizeof(int);
  MPI_Datatype block = MPI_DATATYPE_NULL;
  MPI_Datatype tile = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(block_ints, MPI_INT, &block);
  MPI_Type_create_resized(block, 0, block_bytes * size, &tile);
  MPI_Type_commit(&tile);
  MPI_File_set_view(file, block_bytes * rank, MPI_INT, tile, "native", MPI_INFO_NULL);
  MPI_Type_free(&block);
  MPI_Type_free(&tile);
}

std::string hint_of(MPI_File file, const char* key) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_File_get_info(file, &info);
  char value[MPI_MAX_INFO_VAL] = "";
  int length = sizeof value;
  int found = 0;
  MPI_Info_get_string(info, key, &length, value, &found);
  MPI_Info_free(&info);
  return value;
}

bool says(int code, const std::string& words) {
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(code, text, &length);
  if (std::strstr(text, words.c_str()) != nullptr) return true;
  std::fprintf(stderr, "the error is: %s\n", text);
  return false;
}

Bytes contents_of(const char* path) {
  const int descriptor = open(path, O_RDONLY);
  EXPECT(descriptor >= 0);
  Bytes contents(lseek(descriptor, 0, SEEK_END));
  EXPECT(pread(descriptor, contents.data(), contents.size(), 0) == std::ssize(contents));
  close(descriptor);
  return contents;
}

std::vector<int> ints_in(const char* path) {
  const Bytes contents = contents_of(path);
  EXPECT(contents.size() % sizeof(int) == 0);
  std::vector<int> ints(contents.size() / sizeof(int));
  if (!ints.empty()) std::memcpy(ints.data(), contents.data(), contents.size());
  return ints;
}

void write_plainly(const char* path, const Bytes& contents) {
  MPI_Barrier(world);
  if (rank == 0) {
    unlink(path);
    const int descriptor = open(path, O_WRONLY | O_CREAT, 0600);
    EXPECT(write(descriptor, contents.data(), contents.size()) == std::ssize(contents));
    close(descriptor);
  }
  MPI_Barrier(world);
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

int main(int argc, char** argv) {
#define CASE(name) \
  { #name, name }
  const std::map<std::string, void (*)()> cases{
      CASE(random_views),      CASE(modes),           CASE(pointers),
      CASE(shared_pointers),   CASE(sizes),           CASE(hints),
      CASE(bad_arguments),     CASE(odd_views),       CASE(left_open),
      CASE(external32),        CASE(registered),      CASE(busy_keeper),
      CASE(atomic_mode),       CASE(other_writers),   CASE(background),
      CASE(threads),           CASE(full_disk),       CASE(size_limit),
      CASE(late_errors),       CASE(unshared_folder), CASE(late_rank),
      CASE(stuck_lock_holder), CASE(stuck_sync),      CASE(skipped_sync)};
  if (argc < 3 || !cases.contains(argv[1]) || chdir(argv[2]) != 0) return 2;
  if (argc > 3) argument = std::atoi(argv[3]);
  const auto run_case = cases.at(argv[1]);
  int level = 0;
  MPI_Init_thread(&argc, &argv, run_case == threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED,
                  &level);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  run_case();
  MPI_Finalize();
  if (rank == 0) std::puts("passed");
  return 0;
}
