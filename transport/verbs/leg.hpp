// A leg is one queue pair of a link, from one of this rank's rails to one of the peer's. A leg that
// fails is destroyed at both ends, and another takes its place.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "transport/verbs/pool.hpp"
#include "transport/verbs/queue_pair.hpp"

namespace ringrun::detail {

// All that a link needs to make its legs.
struct LegSupplies {
  const Rails& rails;
  Pool& pool;
  std::array<CompletionQueue*, kMaxRails> completions;  // by rail
  std::uint32_t link_index;
  std::string local_address;  // from which TCP reached the peer
};

// Making it changes nothing in the pool, so any thread may make and connect it. From then on it
// belongs to the owner's thread.
struct Leg {
  enum class State : std::uint8_t {
    connected,  // it may receive
    up,         // it may send too
    draining,   // it is to make room, and gets no new requests
    drained,    // all of its requests are acknowledged, and the peer's may still come
    broken,     // it is about to be destroyed
    closed,     // it is destroyed, and the peer has yet to say what arrived
  };

  // A request is tried for `timeout_seconds`, unless the settings say otherwise.
  Leg(const LegSupplies& supplies, std::size_t own_rail, double timeout_seconds);

  const std::size_t rail;
  std::size_t peer_rail = 0;
  int spare_ends = 0;
  State state = State::connected;
  std::string failure;  // why it broke; empty if it was only told to close
  bool lost_port = false;
  bool is_peer_drained = false;

  std::uint32_t requests_posted = 0;
  std::uint32_t requests_retired = 0;
  std::uint32_t unsignalled = 0;  // since the latest signalled request
  std::uint32_t signalled_in_flight = 0;
  std::uint32_t messages_posted = 0;  // requests with an immediate
  std::uint32_t messages_received = 0;
  std::uint64_t striped_bytes = 0;
  std::array<std::uint8_t, kMaxSendDepth> posts{};  // where each request is in the link's ring

  std::unique_ptr<ReceiveQueue> own_receives;
  ReceiveQueue& receives;
  QueuePair pair;  // last, so that it is destroyed before its memory
};

// What the owner's thread says of a leg that it has destroyed.
struct LegReport {
  std::uint32_t messages_received = 0;
  std::string failure;
  bool lost_port = false;
  std::optional<std::uint64_t> stuck_request{};  // the link's oldest, if this leg had it
};

}  // namespace ringrun::detail
