// One direction of a shared-memory link, as it lies in the segment. All zeros is its empty state.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "transport/link.hpp"
#include "transport/shm/segment.hpp"

namespace ringrun::detail {

struct Ring {
  static constexpr std::size_t kCells = 128;
  static constexpr std::size_t kInlineBytes = 88;
  static constexpr std::size_t kDataBytes = 256 << 10;
  static constexpr std::size_t kMaxFrameBytes = 32 << 10;

  // Where a frame's payload is. `attached` is in the cell if it fits, and else next in `data`.
  enum class PayloadLocation : std::uint16_t { attached, senders_memory, shared_heap };

  // The flag, the header and 24 bytes of payload reach the reader in one cache line.
  struct alignas(kSpacingBytes) Cell {
    // The low bits of the frame's number, from 1. Its release store publishes the frame.
    std::atomic<std::uint16_t> flag;
    PayloadLocation location;
    std::uint32_t payload_bytes;
    FrameHeader header;
    std::byte payload[kInlineBytes];
  };
  static_assert(sizeof(Cell) == kSpacingBytes);

  // A payload that would cross the end of `data` starts at its beginning. Both ends work this out.
  static constexpr std::uint64_t place(std::uint64_t position, std::size_t bytes) noexcept {
    return position % kDataBytes + bytes > kDataBytes ? round_up(position, kDataBytes) : position;
  }

  // Written by the reader. The release store of `released` hands back cells, data and zero-copy
  // sends.
  alignas(kSpacingBytes) std::atomic<std::uint64_t> released;
  alignas(kSpacingBytes) std::atomic<bool> reads_senders_memory;

  // The two ends of a cross-memory read. Each sets its flag and then looks at the other's, with
  // sequential consistency, so a sender that withdraws either stops the read or sees it under way.
  std::atomic<bool> is_reading;
  std::atomic<bool> has_sender_withdrawn;

  Cell cells[kCells];
  alignas(4096) std::byte data[kDataBytes];
};

}  // namespace ringrun::detail
