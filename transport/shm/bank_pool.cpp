#include "transport/shm/bank_pool.hpp"

#include <algorithm>
#include <bit>

namespace ringrun::detail {
namespace {

constexpr std::size_t kBorrowersPerRecall = 4;

std::uint64_t slab_bytes(std::uint32_t slab, int local_size) {
  return page_bytes() + (BankPool::kBankBytes * BankPool::kUsualBanks * local_size << slab);
}

}  // namespace

std::uint64_t BankPool::usual_bytes(int local_size) noexcept {
  return slab_bytes(0, local_size) + slab_bytes(1, local_size);
}

BankId BankPool::take_new() {
  const std::uint32_t number = banks_made_++ + kUsualBanks;
  const std::uint32_t banks_in_slab = std::bit_floor(number);  // for each rank
  free_.reserve(2 * std::size_t{banks_in_slab});
  return {.index = local_rank_ * banks_in_slab + number - banks_in_slab,
          .slab = std::uint16_t(std::countr_zero(banks_in_slab / kUsualBanks))};
}

[[gnu::noinline]] bool BankPool::refill() {
  if (banks_made_ < kUsualBanks) {
    give(take_new());
  } else {
    recall();
  }
  return !free_.empty();
}

void BankPool::recall() {
  for (std::size_t left = std::min(kBorrowersPerRecall, borrowers_.size()); left > 0; --left) {
    next_borrower_ %= borrowers_.size();
    if (borrowers_[next_borrower_]->return_idle_banks()) {
      ++next_borrower_;
    } else {
      std::swap(borrowers_[next_borrower_], borrowers_.back());
      borrowers_.pop_back();
    }
  }
}

[[gnu::noinline]] void BankPool::map_slabs_through(std::uint32_t slab) {
  const int ranks = segment_.local_size();
  for (std::uint32_t next = slabs_.size(); next <= slab; ++next) {
    // Boards meet under their contexts, which never come near these keys.
    slabs_.push_back(
        segment_.map(segment_.meet(UINT64_MAX - next, slab_bytes(next, ranks), ranks)));
  }
}

}  // namespace ringrun::detail
