// One end of a link until it is connected, and what the two ends agree on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "transport/verbs/pool.hpp"
#include "transport/verbs/queue_pair.hpp"

namespace ringrun::detail {

// The peer's staging areas, of which this end may write one at a time.
struct PeerAreas {
  RemoteMemory first;
  std::uint32_t count;
  std::size_t area_bytes;
  std::optional<std::uint32_t> lent;

  RemoteMemory at(std::size_t offset_bytes) const noexcept {
    return {first.address + lent.value_or(0) * area_bytes + offset_bytes, first.key};
  }
};

struct LinkTerms {
  Geometry geometry;  // no larger than either end's
  PeerAreas peer_areas;
};

// It changes nothing in the pool, so any thread may make and connect it.
struct Endpoint {
  Endpoint(Device& device, CompletionQueue& completions, Pool& shared, std::uint32_t index,
           std::string_view local_address);

  std::string offer() const;
  // Connects the queue pair. Throws for a malformed offer.
  LinkTerms accept(std::string_view offer);

  Pool& pool;
  const std::uint32_t link_index;
  const std::optional<std::uint32_t> first_area;  // that the peer may write from the start
  std::optional<ReceiveQueue> own_receives;
  ReceiveQueue& receives;
  QueuePair pair;  // last, so that it is destroyed before its memory
};

}  // namespace ringrun::detail
