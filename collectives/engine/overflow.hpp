// Where one member of a board puts its posts while a stalled member keeps it from the banks.
//
// A post here is the whole input of one round. An index by round finds it, so readers keep no
// position and may skip rounds. Pages cost nothing until they are used.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/mapping.hpp"

namespace ringrun::detail {

class Overflow {
 public:
  // How far a writer can run ahead: so many rounds, or until its posts have filled the blocks.
  static constexpr std::uint64_t kRounds = 1 << 17;
  static constexpr std::size_t kBlocks = 32;
  static constexpr std::size_t kBlockBytes = 512 << 10;

  struct alignas(16) Post {
    std::uint64_t signature;

    const std::byte* data() const noexcept { return reinterpret_cast<const std::byte*>(this + 1); }
  };

  static constexpr std::size_t total_bytes() noexcept {
    return kRounds * sizeof(IndexEntry) + kBlocks * kBlockBytes;
  }

  // Of total_bytes(), which began as zeros.
  explicit Overflow(Mapping mapping) noexcept : mapping_(std::move(mapping)) {}

  // For the writer. Fails if the room is held by rounds after `finished_round`, the last that all
  // members have finished. `data` is shorter than a block.
  bool post(std::uint64_t round, std::uint64_t signature, std::span<const std::byte> data,
            std::uint64_t finished_round) noexcept;
  // For a member that has not finished `round`. Null if that was not posted here.
  const Post* find(std::uint64_t round) const noexcept;

 private:
  struct IndexEntry {
    std::atomic<std::uint64_t> round;  // its release store publishes the post
    std::uint64_t offset_bytes;
  };

  IndexEntry& entry_of(std::uint64_t round) const noexcept {
    return reinterpret_cast<IndexEntry*>(mapping_.data())[round % kRounds];
  }

  Mapping mapping_;
  // The writer's own.
  std::size_t block_ = 0;
  std::size_t used_bytes_ = 0;  // of that block
  std::array<std::uint64_t, kBlocks> last_round_of_{};
};

}  // namespace ringrun::detail
