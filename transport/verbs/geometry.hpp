// The sizes of frames and buffers, and how many of each fit a rank's pool of pinned memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "transport/link.hpp"

namespace ringrun::detail {

// A slot has the frame's header just before this offset, so that the payload starts a cache line.
inline constexpr std::size_t kSlotPayloadOffset = 64;
inline constexpr std::size_t kSlotHeaderOffset = kSlotPayloadOffset - sizeof(FrameHeader);

inline constexpr std::uint32_t kMaxWindow = 16;
inline constexpr std::uint32_t kMaxSendDepth = 64;
inline constexpr std::uint32_t kMaxFragments = 8;  // of a frame, each of the eager size
inline constexpr std::uint32_t kMaxInlineBytes = 220;

struct Geometry {
  std::uint32_t window;       // frames sent and not yet released; a power of two
  std::uint32_t eager_bytes;  // the payload of a receive buffer
  std::uint32_t frame_bytes;  // the payload of a send slot or a staging slot

  // The most that a peer with a staging area has unread: its window, two credit messages, a grant.
  std::uint32_t receives() const noexcept { return window + 3; }
  std::size_t slot_bytes() const noexcept { return kSlotPayloadOffset + frame_bytes; }
  std::size_t buffer_bytes() const noexcept { return kSlotPayloadOffset + eager_bytes; }
  std::size_t area_bytes() const noexcept { return window * slot_bytes(); }
};

struct PoolDemand {
  std::uint32_t peers;
  Protocol protocol;
  std::optional<std::size_t> locked_limit_bytes;
  std::uint32_t max_message_bytes;
  std::uint32_t max_shared_receives;  // 0 if the device has no shared receive queue
  std::uint32_t rails = 1;
  std::uint32_t mailboxes = 1;  // of each rail
};

struct PoolPlan {
  Geometry geometry;
  std::uint32_t links;       // that it has room for; more may follow while the limit lasts
  std::uint32_t send_depth;  // of each link: at least two windows, and two frames' fragments
  std::uint32_t send_slots;
  std::uint32_t areas;     // each a window of staging slots
  std::uint32_t receives;  // of each rail's shared queue, or else of each leg's own
  bool shares_receives;
  std::uint32_t rails;  // that it has room for
  std::uint32_t mailboxes;
  bool is_bound_by_limit;  // of locked memory, and not only by what it is fair to pin

  // What a completion queue must hold. A shared queue's receives may all end on any of them.
  std::size_t completions(std::size_t served_links) const noexcept {
    return served_links * send_depth + (shares_receives ? 1 : served_links) * receives;
  }
  // With all links open, and with the queues themselves at the size that mlx5 gives them.
  std::size_t pinned_bytes() const noexcept { return slab_bytes() + rails * rail_bytes(); }
  // The kernel counts a page once for each rail that pins it.
  std::size_t locked_bytes() const noexcept { return rails * (slab_bytes() + rail_bytes()); }
  std::size_t cost_bytes() const noexcept {
    return is_bound_by_limit ? locked_bytes() : pinned_bytes();
  }

  std::size_t slab_bytes() const noexcept;  // what the rails share
  std::size_t rail_bytes() const noexcept;
};

// It has fewer rails than were asked for if they would leave too little for each.
// Throws, with the need and the remedy, if the limit is too low for the smallest pool.
PoolPlan plan_pool(const PoolDemand& demand);

}  // namespace ringrun::detail
