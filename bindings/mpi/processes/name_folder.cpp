#include "bindings/mpi/processes/name_folder.hpp"

#include <fcntl.h>
#include <mpi.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "runtime/bootstrap/ticket.hpp"

namespace ringrun::detail::mpi {
namespace {

// After a restart, the names that the job has published before must be gone, though nobody could
// remove their files. So a port is followed by its job's id and its attempt, each after a NUL.
std::string stamp_of(const char* variable) {
  const char* value = std::getenv(variable);
  return '\0' + std::string(value != nullptr ? value : "");
}

bool is_from_another_attempt(std::string_view stamp) {
  const std::string job = stamp_of(control::kRunIdVariable);
  return stamp.starts_with(job + '\0') && stamp != job + stamp_of(control::kRestartCountVariable);
}

}  // namespace

// A service's name may have any characters, and be longer than a file's.
NameFile::NameFile(const std::string& folder, const std::string& service)
    : path_(folder + "/ringrun-name-" + to_hex(control::JobKey{}.sign(service))) {}

// Renamed into place, so that no reader sees a part of it.
void NameFile::write(const std::string& port) const {
  std::string draft = path_ + ".XXXXXX";
  const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  const std::string text =
      port + stamp_of(control::kRunIdVariable) + stamp_of(control::kRestartCountVariable);
  if (file && ::write(file.get(), text.data(), text.size()) == std::ssize(text) &&
      ::fsync(file.get()) == 0 && std::rename(draft.c_str(), path_.c_str()) == 0) {
    return;
  }
  const int reason = errno;
  if (file) ::unlink(draft.c_str());
  throw_system_error("write " + quote(path_), "check RINGRUN_NAME_DIR", reason);
}

std::optional<std::string> NameFile::read() const {
  const Descriptor file(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat facts {};
  if (!file || ::fstat(file.get(), &facts) != 0 || facts.st_uid != ::geteuid()) return std::nullopt;
  std::string text(2 * MPI_MAX_PORT_NAME, '\0');
  const ssize_t bytes = ::read(file.get(), text.data(), text.size());
  if (bytes < 0) return std::nullopt;
  text.resize(bytes);
  const std::size_t port_bytes = ::strnlen(text.c_str(), MPI_MAX_PORT_NAME - 1);
  if (is_from_another_attempt(std::string_view(text).substr(port_bytes))) return std::nullopt;
  return text.substr(0, port_bytes);
}

bool NameFile::remove(const std::string& port) const {
  return read() == port && ::unlink(path_.c_str()) == 0;
}

}  // namespace ringrun::detail::mpi
