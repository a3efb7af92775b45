// All the shared memory in which one rank receives frames. All zeros is its empty state.
//
// It consists of units, each a cell and 1 KiB of data. A sender claims a run of them for a frame,
// fills it, and only then posts it. So a sender that stops in between keeps that run and holds up
// nobody. The owner frees frames in any order, and lends runs to busy senders as rings.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "transport/shm/cell.hpp"

namespace ringrun::detail {

struct Inbox {
  static constexpr std::size_t kUnitBytes = 1024;
  static constexpr int kUnitsPerWord = 64;
  static constexpr int kDataUnits = 384;
  // The first units. The others are always there for senders that have no ring.
  static constexpr int kLendableUnits = 256;
  // Cells without data, each for a few senders only, so that no flood keeps out a short frame.
  static constexpr int kSpareCells = 64;
  static constexpr int kCells = kDataUnits + kSpareCells;
  static constexpr int kNoUnit = kCells;
  static constexpr int kRings = 8;
  static constexpr int kReceipts = 128;
  static constexpr int kWaiterBits = 512;
  static constexpr std::uint32_t kAlertBit = 1 << 16;

  // The owner writes this before it offers the ring.
  struct alignas(kSpacingBytes) RingControl {
    std::uint32_t units;
    std::atomic<bool> is_recalled;
    // Frames in the low half and bytes of data in the high one. Its release store frees them.
    std::atomic<std::uint64_t> taken;
    // The sender's last access: `frames_sent`, and then a release store of `is_returned`.
    std::uint32_t frames_sent;
    std::atomic<bool> is_returned;
  };

  // For the owner's zero-copy sends to one peer.
  struct Receipt {
    std::atomic<std::uint32_t> ended;  // the peer counts it up, with release
    // The two ends of a cross-memory read. Each sets its flag and then looks at the other's, with
    // sequential consistency, so a sender that withdraws either stops the read or sees it under
    // way.
    std::atomic<bool> is_reading;
    std::atomic<bool> has_sender_withdrawn;
  };

  static constexpr int units_for(std::size_t content) noexcept {
    const std::size_t bytes = Cell::data_bytes(content);
    return bytes == 0 ? 1 : static_cast<int>((bytes + kUnitBytes - 1) / kUnitBytes);
  }
  // The bits of a run in its word of `claimed`.
  static constexpr std::uint64_t bits_of(int first_unit, int units) noexcept {
    return ~std::uint64_t{0} >> (kUnitsPerWord - units) << first_unit % kUnitsPerWord;
  }

  // Returns the first unit of a run for a cell with this content. If it is kNoUnit, the owner will
  // wake the sender, a local rank, once it has made room.
  int claim(int sender, std::size_t content) noexcept;
  std::byte* payload_of(int unit, std::size_t content) noexcept {
    return Cell::data_bytes(content) == 0 ? cells[unit].payload : data + unit * kUnitBytes;
  }
  void post(int unit, int sender, std::size_t content, const FrameHeader& header) noexcept;
  // Makes the owner look at the rings that it has lent and borrowed.
  void alert() noexcept { posts.fetch_or(kAlertBit); }

  // The latest post's unit plus 1, or 0, and kAlertBit. The owner takes all at once.
  alignas(kSpacingBytes) std::atomic<std::uint32_t> posts;
  // A sender that finds no room sets its bit in `waiters` and looks again, and the owner frees
  // units and then looks at `waiters`. All of that is sequentially consistent, so no wake-up is
  // lost.
  alignas(kSpacingBytes) std::atomic<std::uint64_t> claimed[kCells / kUnitsPerWord];
  alignas(kSpacingBytes) std::atomic<std::uint64_t> waiters[kWaiterBits / 64];
  // A sender's local rank plus 1, or 0. Whichever end swaps it for 0 has the ring.
  alignas(kSpacingBytes) std::atomic<std::uint32_t> ring_offers[kRings];
  RingControl rings[kRings];
  Receipt receipts[kReceipts];
  alignas(4096) Cell cells[kCells];
  std::byte data[kDataUnits * kUnitBytes];

 private:
  int try_claim(int sender, std::size_t content) noexcept;
};
static_assert(sizeof(Inbox) + sizeof(LocalRankState) < 448 << 10);

}  // namespace ringrun::detail
