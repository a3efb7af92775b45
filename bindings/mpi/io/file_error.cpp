#include "bindings/mpi/io/file_error.hpp"

#include <fmt/format.h>

#include <system_error>

namespace ringrun::detail::mpi::io {
namespace {

int class_of_errno(int error_number) {
  switch (error_number) {
    case EACCES:
    case EPERM: return MPI_ERR_ACCESS;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR: return MPI_ERR_BAD_FILE;
    case EEXIST: return MPI_ERR_FILE_EXISTS;
    case EBUSY:
    case ETXTBSY: return MPI_ERR_FILE_IN_USE;
    case ENOMEM: return MPI_ERR_NO_MEM;
    case EFBIG:
    case ENOSPC: return MPI_ERR_NO_SPACE;
    case ENOENT: return MPI_ERR_NO_SUCH_FILE;
    case EDQUOT: return MPI_ERR_QUOTA;
    case EROFS: return MPI_ERR_READ_ONLY;
    default: return MPI_ERR_IO;
  }
}

const char* remedy_for_errno(int error_number) {
  switch (error_number) {
    case EDQUOT:
    case ENOSPC: return "; free some space, or write to another file system";
    case EFBIG: return "; check ulimit -f, and the file system's largest file";
    case EMFILE: return "; close other files, or raise ulimit -n";
    case ENOLCK:
    case ENOSYS: return "; mount the file system with locks, such as with Lustre's option flock";
    default: return "";
  }
}

}  // namespace

FileError::FileError(std::string_view action, std::string_view path, int error_number)
    : MpiError(class_of_errno(error_number),
               fmt::format("cannot {} {}: {}{}", action, quote_path(path),
                           std::generic_category().message(error_number),
                           remedy_for_errno(error_number))),
      error_number_(error_number) {}

std::string quote_path(std::string_view path) {
  constexpr std::size_t kLongestPath = 200;
  if (path.size() <= kLongestPath) return fmt::format("'{}'", path);
  return fmt::format("'...{}'", path.substr(path.size() - kLongestPath));
}

}  // namespace ringrun::detail::mpi::io
