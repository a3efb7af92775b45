// A rank's banks: blocks of shared memory that it writes and its host reads. All of its
// communicators borrow from one pool, so an idle one costs nothing.
//
// The pool grows when no bank comes back at once. Waiting for one could deadlock, since ranks may
// serve their communicators in different orders.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "transport/shm/segment.hpp"

namespace ringrun::detail {

// Names a bank on the whole host. Slab k has 2^k times as many banks for each rank as slab 0.
struct BankId {
  std::uint32_t index = 0;
  std::uint16_t slab = 0;
  std::uint16_t offset_bytes = 0;  // to a part of it; the pool deals only in whole banks
};

class BankBorrower {
 public:
  // Gives the pool the banks that nobody reads any more. Returns whether it keeps others.
  virtual bool return_idle_banks() = 0;

 protected:
  ~BankBorrower() = default;
};

class BankPool {
 public:
  static constexpr std::size_t kBankBytes = 256 << 10;
  static constexpr std::uint32_t kUsualBanks = 4;

  // What a host's pools take of its segment, unless communicators are stalled with unread data.
  static std::uint64_t usual_bytes(int local_size) noexcept;

  BankPool(const Segment& segment, int local_rank) : segment_(segment), local_rank_(local_rank) {}

  // A bank that is free, or one of the usual number, or one that a borrower no longer needs.
  std::optional<BankId> take() {
    if (free_.empty() && !refill()) return std::nullopt;
    const BankId bank = free_.back();
    free_.pop_back();
    return bank;
  }
  BankId take_new();
  // It may be another rank's bank, received in exchange.
  void give(BankId bank) { free_.push_back(bank); }
  // The borrower lives, and is asked for its banks, until it says that it keeps none.
  void add_borrower(std::shared_ptr<BankBorrower> borrower) {
    borrowers_.push_back(std::move(borrower));
  }
  // Asks a few borrowers in turn.
  void recall();

  // Of any rank's bank.
  std::byte* address_of(BankId bank) {
    if (bank.slab >= slabs_.size()) map_slabs_through(bank.slab);
    return slabs_[bank.slab].data() + page_bytes_ + bank.index * kBankBytes + bank.offset_bytes;
  }

 private:
  bool refill();
  void map_slabs_through(std::uint32_t slab);

  const Segment& segment_;
  int local_rank_;
  std::size_t page_bytes_ = page_bytes();  // of the meeting's record, at the start of each slab
  std::vector<Mapping> slabs_;
  std::vector<BankId> free_;
  std::uint32_t banks_made_ = 0;
  std::vector<std::shared_ptr<BankBorrower>> borrowers_;
  std::size_t next_borrower_ = 0;
};

}  // namespace ringrun::detail
