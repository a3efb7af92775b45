#include "runtime/wiring/peer_info.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "collectives/journal.hpp"

namespace ringrun::detail {
namespace {

std::uint64_t identify_machine() {
  std::string name(256, '\0');
  if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> name))
    ::gethostname(name.data(), name.size());
  return mix_text(0, name);
}

}  // namespace

PeerInfo PeerInfo::of_this_process(const Options& options) {
  struct stat network {};
  ::stat("/proc/self/ns/net", &network);
  PeerInfo info;
  info.transport = options.transport;
  info.protocol = options.protocol;
  info.machine = identify_machine();
  info.shm_domain = mix(mix(info.machine, network.st_ino), ::geteuid());
  info.cpus = allowed_cpus();
  return info;
}

// The ranks of a job run one release on one byte order. The zeros that end a CPU set are left out.
std::string PeerInfo::encode() const {
  static_assert(std::is_trivially_copyable_v<PeerInfo>);
  std::string text(reinterpret_cast<const char*>(this), sizeof *this);
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

PeerInfo PeerInfo::decode(const std::string& text) {
  PeerInfo info;
  std::memcpy(static_cast<void*>(&info), text.data(), std::min(text.size(), sizeof info));
  return info;
}

}  // namespace ringrun::detail
