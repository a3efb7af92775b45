#include "launcher/modes/common/report/output.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/whole_write.hpp"

namespace ringrun::detail {

void refuse_path(const char* verb, const std::string& path, int error_number) {
  const std::string reason = std::system_category().message(error_number);
  throw Error(Fault::invalid_argument, fmt::format("cannot {} {}: {}", verb, quote(path), reason),
              "check the path");
}

void print_text(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw_system_error("write to standard output");
  }
}

void check_writable(const std::string& path) {
  if (path.empty()) return;
  struct stat status {};
  if (::stat(path.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) refuse_path("write", path, EISDIR);
    if (::access(path.c_str(), W_OK) != 0) refuse_path("write", path);
    return;
  }
  const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
  if (errno != ENOENT || ::access(folder.c_str(), W_OK | X_OK) != 0) {
    refuse_path("write", path);
  }
}

void write_file(const std::string& path, std::string_view text) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  struct stat before {};
  if (!file || ::fstat(file.get(), &before) != 0) refuse_path("write", path);
  const auto fail = [&path](int error_number) {
    throw_system_error("write " + quote(path), {}, error_number);
  };
  // Allocate before writing, so that a full disk leaves the old content whole.
  const auto bytes = static_cast<off_t>(text.size());
  if (S_ISREG(before.st_mode) && bytes > before.st_size) {
    if (const int refusal = ::posix_fallocate(file.get(), before.st_size, bytes - before.st_size)) {
      fail(::ftruncate(file.get(), before.st_size) == 0 ? refusal : errno);
    }
  }
  if (!write_whole(file.get(), text)) fail(errno);
  if (bytes < before.st_size && ::ftruncate(file.get(), bytes) != 0) fail(errno);
}

}  // namespace ringrun::detail
