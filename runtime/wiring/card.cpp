#include "runtime/wiring/card.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "base/error.hpp"
#include "collectives/journal.hpp"

namespace ringrun::detail {
namespace {

// A device that cannot be used matters only if a pair would use it, which is not known yet.
Card::Rdma survey_rdma(const Options& options) {
  if (options.transport == TransportKind::shm || options.transport == TransportKind::tcp)
    return Card::Rdma::none;
  try {
    const std::optional<LinkLayer> layer = find_rdma(options.verbs);
    if (!layer) return Card::Rdma::none;
    return *layer == LinkLayer::infiniband ? Card::Rdma::infiniband : Card::Rdma::ethernet;
  } catch (const Error&) {
    return Card::Rdma::broken;
  }
}

std::uint64_t identify_machine() {
  std::string name(256, '\0');
  if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> name))
    ::gethostname(name.data(), name.size());
  std::uint64_t hash = 0;
  for (const char letter : name) hash = mix(hash, static_cast<unsigned char>(letter));
  return hash;
}

}  // namespace

Card Card::of_this_process(const Options& options) {
  struct stat network {};
  ::stat("/proc/self/ns/net", &network);
  Card card;
  card.transport = options.transport;
  card.protocol = options.protocol;
  card.rdma = survey_rdma(options);
  card.machine = identify_machine();
  card.place = mix(mix(card.machine, network.st_ino), ::geteuid());
  card.cpus = allowed_cpus();
  return card;
}

// The ranks of a job run one release on one byte order. The zeros that end a CPU set are left out.
std::string Card::encode() const {
  static_assert(std::is_trivially_copyable_v<Card>);
  std::string text(reinterpret_cast<const char*>(this), sizeof *this);
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

Card Card::decode(const std::string& text) {
  Card card;
  std::memcpy(static_cast<void*>(&card), text.data(), std::min(text.size(), sizeof card));
  return card;
}

}  // namespace ringrun::detail
