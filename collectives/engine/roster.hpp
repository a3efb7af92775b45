// A digest of a board's flags, with eight to a cache line. A member that waits for many others at
// once reads their marks here, and leaves their flags alone.
//
// The calls that use it each hear from every member, and make the same marks. So when a member
// signs a page, all have finished with that page's last use, and two pages are enough.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "collectives/schedule.hpp"
#include "transport/shm/bank_pool.hpp"

namespace ringrun::detail {

class Roster {
 public:
  struct Mark {
    BankId bank;
    bool has_signature = false;  // the reader's; if not, the flag has the whole of it
  };

  static std::size_t bytes_for(int members) noexcept {
    return kMostBoardSlots * kPages * page_bytes_for(members);
  }

  Roster(std::byte* zeroed_memory, int members)
      : memory_(zeroed_memory), page_bytes_(page_bytes_for(members)) {}

  std::uint32_t offset_bytes(int slot, int place) const noexcept {
    return static_cast<std::uint32_t>(slot * kPages * page_bytes_ + place * sizeof(Word));
  }

  // The release store publishes the bank.
  void sign(std::uint32_t offset_bytes, BankId bank, std::uint64_t signature) noexcept {
    const Fields fields{fold(signature), use_ % kUses, bank.slab, bank.index};
    word_at(offset_bytes).store(fields, std::memory_order_release);
  }
  std::optional<Mark> find(std::uint32_t offset_bytes, std::uint64_t signature) const noexcept {
    const Fields fields = word_at(offset_bytes).load(std::memory_order_acquire);
    if (fields.use != use_ % kUses) return std::nullopt;
    return Mark{{.index = fields.index, .slab = std::uint16_t(fields.slab)},
                fields.signature == fold(signature)};
  }
  // At the end of each call that uses it.
  void turn_page() noexcept { ++use_; }

 private:
  static constexpr std::uint32_t kPages = 2;
  static constexpr std::uint32_t kUses = 2 * kPages;  // tells a mark from the one before it

  struct alignas(8) Fields {
    std::uint32_t signature;
    std::uint32_t use : 2;
    std::uint32_t slab : 5;
    std::uint32_t index : 25;  // 8 TiB of banks
  };
  using Word = std::atomic<Fields>;
  static_assert(sizeof(Word) == 8 && Word::is_always_lock_free);

  static std::size_t page_bytes_for(int members) noexcept {
    return round_up(members * sizeof(Word), kSpacingBytes);
  }
  static std::uint32_t fold(std::uint64_t signature) noexcept {
    return static_cast<std::uint32_t>(signature ^ signature >> 32);
  }
  Word& word_at(std::uint32_t offset_bytes) const noexcept {
    return *reinterpret_cast<Word*>(memory_ + use_ % kPages * page_bytes_ + offset_bytes);
  }

  std::byte* memory_;
  std::size_t page_bytes_;
  std::uint32_t use_ = 1;  // a page that was never signed reads as use 0
};

}  // namespace ringrun::detail
