// Links over RDMA: reliable connections to each peer, on one rail or several. docs/rdma.md
// describes the protocol.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "transport/link.hpp"
#include "transport/verbs/remote_access.hpp"
#include "transport/verbs/settings.hpp"
#include "transport/verbs/standing.hpp"
#include "transport/verbs/sysfs.hpp"

namespace ringrun::detail {

// Payload bytes sent, by the way they went.
struct VerbsTraffic {
  std::uint64_t eager_bytes = 0;       // SEND_WITH_IMM into a posted buffer
  std::uint64_t staged_bytes = 0;      // RDMA_WRITE_WITH_IMM into a staging slot
  std::uint64_t fragmented_bytes = 0;  // SEND_WITH_IMM in parts, for want of a staging slot
  std::uint64_t direct_bytes = 0;      // RDMA writes from one registered buffer into another
  std::uint64_t accessed_bytes = 0;    // RDMA writes and reads of a peer's exposed memory
  std::uint64_t set_aside_bytes = 0;   // not sent but received, and copied once more than usual
};

// What the transport knows of its rank and its job. Any of the functions may be empty.
struct VerbsSurroundings {
  Whereabouts whereabouts;
  double host_timeout_seconds = 60;  // for which a link waits if none of its paths answers
  std::string host = "this host";
  std::function<std::string(int peer)> host_of;  // called by take_offer()
  // These two are called on the owner's thread. Warnings on one topic have one cause.
  std::function<void(const std::string& topic, const std::string& text)> warn;
  std::function<void(const std::string& what_the_rank_does)> log;
};

// The first failure of a link is thrown by poll() too.
class VerbsTransport : public Transport {
 public:
  // Sizes the pool so that links to `expected_peers` fit the locked-memory limit. More may follow
  // while it lasts. Throws if there is no usable port or too little locked memory.
  // The ports are surveyed here, unless the caller has done that with the same settings.
  static std::unique_ptr<VerbsTransport> open(const VerbsSettings& settings, Protocol protocol,
                                              int expected_peers,
                                              const std::optional<RdmaChoice>& choice = {},
                                              VerbsApi& api = system_verbs(),
                                              VerbsSurroundings surroundings = {});

  // These three may be called on another thread while the owner uses the transport.
  // An offer is a line of printable ASCII without spaces.
  virtual std::string make_offer(int peer, const std::string& local_address) = 0;
  virtual void take_offer(int peer, std::string_view offer) = 0;
  // The two ends' devices and GIDs, and the MTU, if a link has just one path. Otherwise, and for
  // a rank with no link, this rank's rails.
  virtual std::string describe(int peer) const = 0;

  // Once both ends have taken their offers. What a failed path has lost is sent again, but only
  // while both ends poll. The link fails once no path has answered for the host timeout.
  virtual Link& link(int peer) = 0;

  // Lets links move these bytes with no copy until they are deregistered. Ranges may overlap or
  // repeat. Throws Fault::out_of_memory if they cannot be pinned: they then still move, by copy.
  virtual void register_memory(const void* data, std::size_t bytes) = 0;
  // Ends the latest registration that starts at `data`. Returns false if there is none.
  virtual bool deregister_memory(const void* data) noexcept = 0;

  // Lets peers read and write these bytes, with the keys that it returns, until they are withdrawn.
  // Throws if they cannot be pinned for that. Links do not send from them for this reason alone.
  virtual RemoteKeys expose_memory(void* data, std::size_t bytes) = 0;
  virtual void withdraw_memory(const RemoteKeys& keys) noexcept = 0;
  // Once the peer's link is up.
  virtual RemoteAccess& remote_access(int peer) = 0;

  virtual VerbsTraffic traffic() const noexcept = 0;
};

}  // namespace ringrun::detail
