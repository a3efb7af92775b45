#include "launcher/daemon/key_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstring>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace ringrun::detail {

void make_key_file(const std::string& path) {
  std::array<std::byte, control::kSecretBytes> secret{};
  control::fill_random(secret);
  const std::string text = "ringrun-key-1:" + to_hex(secret) + "\n";
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) {
    throw Error(Fault::invalid_argument,
                fmt::format("cannot create {}: {}", quote(path), std::strerror(errno)),
                "name a new file in a folder that you can write to");
  }
  if (::write(file.get(), text.data(), text.size()) != std::ssize(text) ||
      ::fsync(file.get()) != 0) {
    const int reason = errno;
    ::unlink(path.c_str());
    throw_system_error("write " + quote(path), "free some space", reason);
  }
}

control::JobKey read_key_file(const std::string& path) {
  constexpr std::size_t kLeastKeyBytes = 32;
  const std::string text = read_file(path, 4 * kKiB);
  struct stat facts {};
  if (::stat(path.c_str(), &facts) != 0) throw_system_error("read " + quote(path));
  // Kubernetes and systemd put secrets in files that root owns and the service's group can read.
  const mode_t allowed = S_IRWXU | (facts.st_uid == 0 && ::geteuid() != 0 ? S_IRGRP : 0);
  if ((facts.st_mode & ACCESSPERMS & ~allowed) != 0) {
    throw Error(Fault::invalid_argument,
                fmt::format("the key file {} is open to other users", quote(path)),
                "make it private with `chmod 600`");
  }
  if (facts.st_uid != ::geteuid() && facts.st_uid != 0) {
    throw Error(Fault::invalid_argument,
                fmt::format("the key file {} belongs to another user", quote(path)),
                "use a copy of your own");
  }
  if (trim(text).size() < kLeastKeyBytes) {
    throw Error(Fault::invalid_argument,
                fmt::format("the key in {} has fewer than {} bytes", quote(path), kLeastKeyBytes),
                "make one with `ringrun daemon keygen FILE`");
  }
  return control::JobKey::derived_from(trim(text));
}

}  // namespace ringrun::detail
