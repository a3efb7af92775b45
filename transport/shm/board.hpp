// A communicator's slots in shared memory, each with one writer and any number of readers.
//
// Members go through the same rounds, one for each tile of each call that uses the board. A round
// uses the next bank of stamps and of data, so a writer may run ahead until it meets a bank that
// some member has not finished with.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "transport/shm/transport.hpp"

namespace ringrun::detail {

class Board {
 public:
  static constexpr std::uint64_t kStampBanks = 16;
  static constexpr std::uint64_t kDataBanks = 4;
  static constexpr std::size_t kBankBytes = 256 << 10;  // for all the slots of one member
  static constexpr std::size_t kInlineBytes = 48;

  // A short chunk travels in the cache line of its stamp.
  struct alignas(kSpacingBytes) Stamp {
    std::atomic<std::uint64_t> round;  // its release store publishes the slot
    std::uint64_t signature;
    std::byte data[kInlineBytes];
  };

  static std::uint64_t bytes_for(int members) noexcept;

  // All members give the same offset of a fresh extent, and the same seats.
  Board(ShmTransport& transport, std::uint64_t offset_bytes, std::vector<int> seats, int member);
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;
  ~Board();

  // A member has a slot for each member, and at least two. Offsets count from a bank's start.
  std::size_t stamp_offset(int owner, int slot) const noexcept {
    return (slot * seats_.size() + owner) * sizeof(Stamp);
  }
  static std::size_t data_offset(int owner) noexcept { return owner * kDataBanks * kBankBytes; }

  std::byte* stamp_bank() const noexcept {
    return stamps_ + round_ % kStampBanks * stamp_bank_bytes_;
  }
  std::byte* data_bank() const noexcept { return data_ + round_ % kDataBanks * kBankBytes; }

  // Whether all members have finished the round that last used this one's banks.
  bool may_write(bool needs_data_bank) noexcept {
    const std::uint64_t banks = needs_data_bank ? kDataBanks : kStampBanks;
    return round_ <= all_finished_ + banks || catch_up(round_ - banks);
  }

  void post(std::size_t stamp_offset, std::uint64_t signature) {
    auto& stamp = *reinterpret_cast<Stamp*>(stamp_bank() + stamp_offset);
    stamp.signature = signature;
    stamp.round.store(round_, std::memory_order_release);
    transport_.published_to(seats_);
  }

  // The stamp, once its owner has posted it in this round.
  const Stamp* find_post(int owner, std::size_t stamp_offset) noexcept {
    const auto& stamp = *reinterpret_cast<const Stamp*>(stamp_bank() + stamp_offset);
    if (stamp.round.load(std::memory_order_acquire) != round_) return nullptr;
    // Rounds do not overlap, so the post also says this, which saves reading another line.
    known_finished_[owner] = round_ - 1;
    return &stamp;
  }

  void finish_round() {
    own_finished_->store(round_++, std::memory_order_release);  // for catch_up()
    transport_.published_to(seats_);
  }

  // The members for which may_write() last said no.
  std::vector<int> laggards() const;

 private:
  struct alignas(kSpacingBytes) Counter {
    std::atomic<std::uint64_t> value;
  };

  static std::size_t stamp_bank_bytes(std::size_t members) noexcept;
  static std::size_t data_start_bytes(std::size_t members) noexcept;
  bool catch_up(std::uint64_t needed_round) noexcept;

  ShmTransport& transport_;
  std::vector<int> seats_;
  int member_;
  Extent extent_;
  Mapping mapping_;
  Counter* finished_;  // each member's last finished round, and then the number that have left
  std::atomic<std::uint64_t>* own_finished_;
  std::byte* stamps_;
  std::size_t stamp_bank_bytes_;
  std::byte* data_;

  std::uint64_t round_ = 1;
  std::uint64_t all_finished_ = 0;
  std::uint64_t awaited_round_ = 0;
  std::vector<std::uint64_t> known_finished_;
};

}  // namespace ringrun::detail
