#include "bindings/mpi/processes/name_folder.hpp"

#include <fcntl.h>
#include <mpi.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "runtime/bootstrap/job_key.hpp"

namespace ringrun::detail::mpi {

// A service's name may have any characters, and be longer than a file's.
NameFile::NameFile(const std::string& folder, const std::string& service)
    : path_(folder + "/ringrun-name-" + to_hex(control::JobKey{}.sign(service))) {}

// Renamed into place, so that no reader sees a part of it.
void NameFile::write(const std::string& port) const {
  std::string draft = path_ + ".XXXXXX";
  const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  if (file && ::write(file.get(), port.data(), port.size()) == std::ssize(port) &&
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
  std::string port(MPI_MAX_PORT_NAME - 1, '\0');
  const ssize_t bytes = ::read(file.get(), port.data(), port.size());
  if (bytes < 0) return std::nullopt;
  port.resize(bytes);
  return port;
}

bool NameFile::remove(const std::string& port) const {
  return read() == port && ::unlink(path_.c_str()) == 0;
}

}  // namespace ringrun::detail::mpi
