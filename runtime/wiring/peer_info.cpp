#include "runtime/wiring/peer_info.hpp"

#include <sys/stat.h>
#include <unistd.h>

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

}  // namespace ringrun::detail
