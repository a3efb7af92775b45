// The sizes of a link's buffers, and where they lie in its pool of pinned memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "transport/link.hpp"

namespace ringrun::detail {

// A slot has the frame's header just before this offset, so that the payload starts a cache line.
inline constexpr std::size_t kSlotPayloadOffset = 64;
inline constexpr std::size_t kSlotHeaderOffset = kSlotPayloadOffset - sizeof(FrameHeader);

inline constexpr std::uint32_t kMaxWindow = 16;
// Receives beyond the window: for two credit messages and one grant, which spend no credit.
inline constexpr std::uint32_t kSpareReceives = 3;
inline constexpr std::uint32_t kSendDepth = 64;
inline constexpr std::uint32_t kCompletionsPerLink = kSendDepth + kMaxWindow + kSpareReceives;

// A pool is `window` send slots, then `window` staging slots, then the receive buffers.
struct Geometry {
  std::uint32_t window;       // frames sent and not yet released; a power of two
  std::uint32_t eager_bytes;  // the payload of a receive buffer
  std::uint32_t frame_bytes;  // the payload of a send slot or a staging slot

  std::uint32_t receives() const noexcept { return window + kSpareReceives; }
  std::size_t slot_bytes() const noexcept { return kSlotPayloadOffset + frame_bytes; }
  std::size_t buffer_bytes() const noexcept { return kSlotPayloadOffset + eager_bytes; }
  std::size_t staging_offset() const noexcept { return window * slot_bytes(); }
  std::size_t buffers_offset() const noexcept { return 2 * staging_offset(); }
  std::size_t pool_bytes() const noexcept;
  // With an allowance for the link's queues, which hardware pins too.
  std::size_t pinned_bytes() const noexcept;
};

// The largest geometry with which `peers` links fit the limit. Smaller ones follow, for links that
// are opened after memory has run short. Throws, with the need and the remedy, if none fits.
std::vector<Geometry> plan_geometries(std::optional<std::size_t> locked_limit_bytes, int peers,
                                      Protocol protocol, std::uint32_t max_message_bytes);

// What is left of the limit for the program's own registrations.
std::size_t spare_locked_bytes(std::size_t locked_limit_bytes, const Geometry& geometry, int peers);

}  // namespace ringrun::detail
