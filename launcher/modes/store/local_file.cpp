#include "launcher/modes/store/local_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstdlib>
#include <memory>
#include <system_error>

#include "launcher/modes/common/report/output.hpp"
#include "launcher/modes/store/shared.hpp"
#include "objectstore/protocol/digest.hpp"

namespace ringrun::detail::store {
namespace {

// Ends in a slash.
std::string folder_part(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

// EINVAL: this file system does not support syncing.
bool sync_descriptor(int file) { return ::fsync(file) == 0 || errno == EINVAL; }

}  // namespace

bool is_local_folder(const std::string& path) {
  struct stat status {};
  return path != "-" && ::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

std::string last_part(const std::string& path) { return path.substr(path.rfind('/') + 1); }

SourceFile::SourceFile(const std::string& path)
    : path_(path),
      file_(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status {};
  if (!file_ || ::fstat(file_.get(), &status) != 0) refuse_path("read", path);
  if (S_ISDIR(status.st_mode)) {
    throw Error(Fault::invalid_argument, fmt::format("cannot read {}: Is a directory", quote(path)),
                "give -r to put all its files");
  }
  if (S_ISREG(status.st_mode)) expected_bytes_ = status.st_size;
}

std::size_t SourceFile::read(std::span<char> buffer) {
  std::size_t filled = 0;
  ssize_t got = 1;
  while (filled < buffer.size() && got != 0) {
    got = ::read(file_.get(), buffer.data() + filled, buffer.size() - filled);
    if (got < 0 && errno != EINTR) throw_system_error("read " + quote(path_));
    if (got > 0) filled += got;
    // Ctrl-C also kills a pipe's writer, which must not be taken for the end of the data.
    stop_if_interrupted();
  }
  return filled;
}

DestinationFile::DestinationFile(const std::string& path) : path_(path) {
  struct stat old {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (path == "-" || path == "/dev/stdout") {
    file_.reset(::dup(STDOUT_FILENO));
  } else if (exists && !S_ISREG(old.st_mode)) {
    file_.reset(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else if (path.empty() || (!exists && errno != ENOENT)) {
    refuse_path("write", path);
  } else {
    find_target(exists);
    open_temporary(exists);
  }
  if (!file_) refuse_path("write", path);
}

DestinationFile::DestinationFile(Descriptor folder, const std::string& path)
    : path_(path), folder_(std::move(folder)) {
  struct stat old {};
  const bool exists =
      ::fstatat(folder_.get(), last_part(path).c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0;
  if (!exists && errno != ENOENT) refuse_path("write", path);
  if (exists && !S_ISREG(old.st_mode)) {
    throw Error(Fault::invalid_argument,
                fmt::format("cannot write {}: it is not a regular file", quote(path)),
                "remove the link or folder of that name");
  }
  open_temporary(exists);
}

// As cp does, it writes through a symbolic link, and refuses a dangling one.
void DestinationFile::find_target(bool exists) {
  if (exists) {
    const std::unique_ptr<char, void (*)(void*)> real(::realpath(path_.c_str(), nullptr),
                                                      std::free);
    if (!real) refuse_path("write", path_);
    path_ = real.get();
  } else if (struct stat link{}; ::lstat(path_.c_str(), &link) == 0) {
    refuse_path("write through the link", path_, ENOENT);
  }
  folder_.reset(::open(folder_part(path_).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!folder_) refuse_path("write", path_);
}

// As cp does, it refuses a read-only file.
void DestinationFile::open_temporary(bool replaces) {
  const int folder = folder_.get();
  if (replaces) {
    const std::string name = last_part(path_);
    if (::faccessat(folder, name.c_str(), W_OK, AT_EACCESS) != 0) refuse_path("write", path_);
    Descriptor old(::openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
    if (!old) old.reset(::openat(folder, name.c_str(), O_WRONLY | O_NOFOLLOW | O_CLOEXEC));
    if (old) old_permissions_ = read_permissions(old.get());
    if (!old_permissions_) refuse_path("write", path_);
  }
  const std::string name = ".ringrun-" + random_hex(8);
  // Private until commit(): whoever opened it under a wider mode would keep that access.
  file_.reset(::openat(folder, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                       replaces ? S_IRUSR | S_IWUSR : kNewFileMode));
  if (!file_) refuse_path("write", path_);
  temporary_name_ = name;
}

DestinationFile::~DestinationFile() {
  if (!temporary_name_.empty()) ::unlinkat(folder_.get(), temporary_name_.c_str(), 0);
}

void DestinationFile::write(std::string_view data) {
  while (!data.empty()) {
    const ssize_t written = ::write(file_.get(), data.data(), data.size());
    if (written < 0 && errno != EINTR) throw_system_error("write " + quote(path_));
    if (written > 0) data.remove_prefix(written);
    stop_if_interrupted();
  }
}

void DestinationFile::commit() {
  const auto require = [this](bool went_well) {
    if (const int error = errno; !went_well) {
      throw Error(Fault::system, fmt::format("cannot write {}: {}", quote(path_),
                                             std::system_category().message(error)));
    }
  };
  if (temporary_name_.empty()) return require(::close(file_.release()) == 0);
  if (old_permissions_) require(apply_permissions(file_.get(), *old_permissions_));
  // Otherwise a crash could leave the name on a file whose data never reached the disk.
  require(sync_descriptor(file_.get()) && ::close(file_.release()) == 0);
  const std::string name = last_part(path_);
  require(::renameat(folder_.get(), temporary_name_.c_str(), folder_.get(), name.c_str()) == 0);
  temporary_name_.clear();
  // A folder that can be written but not read cannot be synced.
  const Descriptor folder(::openat(folder_.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  require(folder ? sync_descriptor(folder.get()) : errno == EACCES);
}

}  // namespace ringrun::detail::store
