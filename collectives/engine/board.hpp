// A communicator's slots in shared memory, each with one writer and any number of readers.
//
// Members go through the same rounds, one for each tile of each call that uses the board. A round
// uses the next bank of flags and of data, so a writer may run ahead until it reaches a bank that
// some member has not finished with. From there its short one-way posts go to its Overflow.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/processor.hpp"
#include "collectives/engine/overflow.hpp"
#include "transport/shm/transport.hpp"

namespace ringrun::detail {

class Board {
 public:
  static constexpr std::uint64_t kFlagBanks = 16;
  static constexpr std::uint64_t kDataBanks = 4;
  static constexpr std::size_t kBankBytes = 256 << 10;  // for all the slots of one member
  static constexpr std::size_t kInlineBytes = 48;
  static constexpr std::uint64_t kCallsPerMilestone = 1024;

  // A short chunk travels in the cache line of its flag.
  struct alignas(kSpacingBytes) Flag {
    std::atomic<std::uint64_t> round;  // its release store publishes the slot
    std::uint64_t signature;
    std::byte data[kInlineBytes];
  };

  static std::uint64_t bytes_for(int members) noexcept;

  // All members give the same offset of a fresh extent, and the same local ranks.
  Board(ShmTransport& transport, std::uint64_t offset_bytes, std::vector<int> local_ranks,
        int member);
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;
  ~Board();

  // A member has a slot for each member, and at least two. Offsets count from a bank's start.
  std::size_t flag_offset(int owner, int slot) const noexcept {
    return (slot * local_ranks_.size() + owner) * sizeof(Flag);
  }
  std::size_t slot_of(std::size_t flag_offset) const noexcept {
    return flag_offset / sizeof(Flag) / local_ranks_.size();
  }
  static std::size_t data_offset(int owner) noexcept { return owner * kDataBanks * kBankBytes; }

  std::byte* flag_bank() const noexcept { return later_flag_bank(0); }
  std::byte* data_bank() const noexcept { return data_ + data_rounds_ % kDataBanks * kBankBytes; }

  // A read moves a cache line to the reader, which can then write that line most cheaply. So two
  // members that read each other's slots swap those slots at each use of a bank.
  bool is_data_bank_mirrored() const noexcept { return data_rounds_ / kDataBanks % 2 != 0; }

  // Whether all members have finished the round that last used this one's banks.
  bool may_write(bool needs_data_bank) noexcept {
    std::uint64_t needed_round = round_ - std::min(round_, kFlagBanks);
    if (needs_data_bank)
      needed_round = std::max(needed_round, last_round_of_[data_rounds_ % kDataBanks]);
    return needed_round <= all_finished_ || catch_up(needed_round);
  }

  void post(std::size_t flag_offset, std::uint64_t signature) {
    auto& flag = *reinterpret_cast<Flag*>(flag_bank() + flag_offset);
    flag.signature = signature;
    flag.round.store(round_, std::memory_order_release);
    prefetch_for_writing(later_flag_bank(kFlagPrefetchRounds) + flag_offset);
    transport_.published_to(local_ranks_);
  }

  // The flag, once its owner has posted it in this round.
  const Flag* find_post(int owner, std::size_t flag_offset) noexcept {
    const auto& flag = *reinterpret_cast<const Flag*>(flag_bank() + flag_offset);
    if (flag.round.load(std::memory_order_acquire) != round_) return nullptr;
    // A post shows that its owner has finished the last round, which saves reading its counter.
    known_finished_[owner] = round_ - 1;
    return &flag;
  }

  // Prefetches the next round's flag, which a writer that runs ahead has posted already.
  void expect_next_post(std::size_t flag_offset) const noexcept {
    __builtin_prefetch(later_flag_bank(1) + flag_offset);
  }

  // All members agree on whether the round had a use for its data bank.
  void finish_round(bool used_data_bank) {
    if (used_data_bank) last_round_of_[data_rounds_++ % kDataBanks] = round_;
    own_finished_->store(round_++, std::memory_order_release);  // for catch_up()
    transport_.published_to(local_ranks_);
  }

  // The members that made the latest may_write() fail.
  std::vector<int> laggards() const;
  // Whether the first of them is another, or has come further, than when this was last asked.
  bool has_laggard_moved() noexcept { return std::exchange(laggard_seen_, laggard_) != laggard_; }
  // It counts as stalled from this call until it moves.
  void note_laggard_stalled() noexcept { stalled_laggard_ = laggard_; }
  bool is_laggard_stalled() const noexcept { return stalled_laggard_ == laggard_; }

  // Posts all of this round's slots, which lie side by side in `slots`. Fails if there is no room.
  bool post_to_overflow(std::uint64_t signature, std::span<const std::byte> slots);
  bool has_overflowed_this_round() const noexcept {
    return overflow_states_[member_].last_round.load(std::memory_order_relaxed) == round_;
  }
  // A quick test: this line changes only while its owner overflows.
  bool may_have_overflowed(int owner) const noexcept {
    return overflow_states_[owner].last_round.load(std::memory_order_acquire) >= round_;
  }
  const Overflow::Post* find_in_overflow(int owner);

  // Leaves a digest for the members that come to this call later. Returns false if the one before
  // left another. Milestones are kCallsPerMilestone or more calls apart.
  bool agrees_at_milestone(std::uint64_t sequence, std::uint64_t digest) noexcept;

 private:
  struct alignas(kSpacingBytes) Counter {
    std::atomic<std::uint64_t> value;
  };

  struct alignas(kSpacingBytes) OverflowState {
    std::atomic<std::uint64_t> last_round;  // its release store publishes the offset
    std::uint64_t offset_bytes;             // in the segment; 0 until the first overflow
  };

  using Position = std::pair<std::size_t, std::uint64_t>;  // a member, and its last finished round

  // More than the members can be apart.
  static constexpr std::size_t kMilestones = 2 * Overflow::kRounds / kCallsPerMilestone;
  // Prefetching goes past the next round's flag, which a reader may be polling already.
  static constexpr std::uint64_t kFlagPrefetchRounds = 3;

  std::byte* later_flag_bank(std::uint64_t rounds) const noexcept {
    return flags_ + (round_ + rounds) % kFlagBanks * flag_bank_bytes_;
  }
  static std::size_t flag_bank_bytes(std::size_t members) noexcept;
  static std::size_t milestones_start_bytes(std::size_t members) noexcept;
  static std::size_t data_start_bytes(std::size_t members) noexcept;
  bool catch_up(std::uint64_t needed_round) noexcept;
  Overflow& overflow_of(int owner);

  ShmTransport& transport_;
  std::vector<int> local_ranks_;
  int member_;
  Extent extent_;
  Mapping mapping_;
  Counter* finished_;  // each member's last finished round, and then the number that have left
  std::atomic<std::uint64_t>* own_finished_;
  OverflowState* overflow_states_;
  std::byte* flags_;
  std::size_t flag_bank_bytes_;
  std::byte* data_;

  std::uint64_t round_ = 1;
  std::uint64_t data_rounds_ = 0;
  std::array<std::uint64_t, kDataBanks> last_round_of_{};
  std::uint64_t all_finished_ = 0;
  std::uint64_t awaited_round_ = 0;
  std::vector<std::uint64_t> known_finished_;
  Position laggard_;  // that stopped the latest catch_up()
  std::optional<Position> laggard_seen_;
  std::optional<Position> stalled_laggard_;
  std::vector<std::unique_ptr<Overflow>> overflows_;  // by member; each is mapped on first use
};

}  // namespace ringrun::detail
