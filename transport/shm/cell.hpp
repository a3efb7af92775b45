// What stands for a frame in shared memory, in an inbox or in a ring.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "transport/link.hpp"
#include "transport/shm/segment.hpp"

namespace ringrun::detail {

// The stamp, the header and 24 bytes of payload reach the reader in one cache line.
struct alignas(kSpacingBytes) Cell {
  static constexpr std::size_t kInlineBytes = 88;
  static constexpr std::size_t kMaxFrameBytes = 32 << 10;

  // Values of `content` that are no size. With the first two, `payload` says where the bytes are.
  static constexpr std::uint16_t kInSendersMemory = kMaxFrameBytes + 1;
  static constexpr std::uint16_t kInSharedHeap = kMaxFrameBytes + 2;
  // No frame, and so it has no number: its sender can read the receiver's memory.
  static constexpr std::uint16_t kReadabilityNotice = kMaxFrameBytes + 3;

  // What a frame needs beyond its cell.
  static constexpr std::size_t data_bytes(std::size_t content) noexcept {
    return content > kInlineBytes && content <= kMaxFrameBytes ? content : 0;
  }

  // A link's frames are numbered from 1, whichever way each goes. In a ring the stamp is that
  // number, and its release store publishes the frame. In an inbox it is the sender's local rank.
  std::atomic<std::uint32_t> stamp;
  std::uint16_t content;       // the size of the payload, which is here if it fits
  std::uint16_t earlier_post;  // in an inbox
  FrameHeader header;
  std::byte payload[kInlineBytes];
};
static_assert(sizeof(Cell) == kSpacingBytes);

}  // namespace ringrun::detail
