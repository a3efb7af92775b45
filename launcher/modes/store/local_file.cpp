#include "launcher/modes/store/local_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <memory>
#include <system_error>

#include "launcher/modes/store/shared.hpp"
#include "objectstore/protocol/digest.hpp"

namespace ringrun::detail::store {
namespace {

[[noreturn]] void refuse_path(const char* verb, const std::string& path, int error_number = errno) {
  throw Error(Fault::invalid_argument,
              std::string("cannot ") + verb + ' ' + quote(path) + ": " +
                  std::system_category().message(error_number),
              "check the path");
}

}  // namespace

bool is_local_folder(const std::string& path) {
  struct stat status {};
  return path != "-" && ::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

InputFile::InputFile(const std::string& path)
    : path_(path),
      file_(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status {};
  if (!file_ || ::fstat(file_.get(), &status) != 0) refuse_path("read", path);
  if (S_ISDIR(status.st_mode)) refuse_path("read", path, EISDIR);
  if (S_ISREG(status.st_mode)) expected_bytes_ = status.st_size;
}

std::size_t InputFile::read(std::span<char> buffer) {
  std::size_t filled = 0;
  ssize_t got = 1;
  while (filled < buffer.size() && got != 0) {
    got = ::read(file_.get(), buffer.data() + filled, buffer.size() - filled);
    if (got < 0 && errno != EINTR) throw_system_error("read " + quote(path_));
    if (got > 0) filled += got;
    // Ctrl-C ends a pipe's writer too, and that end is not the data's.
    stop_if_interrupted();
  }
  return filled;
}

OutputFile::OutputFile(const std::string& path) : path_(path) {
  struct stat old {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (path == "-" || path == "/dev/stdout") {
    file_.reset(::dup(STDOUT_FILENO));
  } else if (exists && !S_ISREG(old.st_mode)) {
    file_.reset(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else if (path.empty() || (!exists && errno != ENOENT)) {
    refuse_path("write", path);
  } else {
    // Through a symbolic link, as cp writes.
    const std::unique_ptr<char, void (*)(void*)> real(::realpath(path.c_str(), nullptr), std::free);
    if (real) path_ = real.get();
    const std::string name = path_.substr(0, path_.rfind('/') + 1) + ".ringrun-" + random_hex(8);
    file_.reset(::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (file_) temporary_path_ = name;
    if (file_ && exists) ::fchmod(file_.get(), old.st_mode & 0777);
  }
  if (!file_) refuse_path("write", path);
}

OutputFile::~OutputFile() {
  if (!temporary_path_.empty()) ::unlink(temporary_path_.c_str());
}

void OutputFile::write(std::string_view data) {
  while (!data.empty()) {
    const ssize_t written = ::write(file_.get(), data.data(), data.size());
    if (written < 0 && errno != EINTR) throw_system_error("write " + quote(path_));
    if (written > 0) data.remove_prefix(written);
    stop_if_interrupted();
  }
}

void OutputFile::commit() {
  // A network file system reports a full disk only now.
  if (::close(file_.release()) != 0 ||
      (!temporary_path_.empty() && ::rename(temporary_path_.c_str(), path_.c_str()) != 0)) {
    throw_system_error("write " + quote(path_));
  }
  temporary_path_.clear();
}

}  // namespace ringrun::detail::store
