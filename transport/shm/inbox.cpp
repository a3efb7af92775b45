#include "transport/shm/inbox.hpp"

#include <algorithm>
#include <bit>

namespace ringrun::detail {
namespace {

// The bits at which a run of that many set bits begins.
std::uint64_t starts_of_runs(std::uint64_t bits, int length) {
  for (int found = 1; found < length && bits != 0;) {
    const int more = std::min(found, length - found);
    bits &= bits >> more;
    found += more;
  }
  return bits;
}

}  // namespace

// It begins with the words that are never lent, and takes the first fit, to touch few pages.
int Inbox::try_claim(int sender, std::size_t content) noexcept {
  const int units = units_for(content);
  for (int word = kDataUnits / kUnitsPerWord - 1; word >= 0; --word) {
    std::uint64_t seen = claimed[word].load();
    while (const std::uint64_t starts = starts_of_runs(~seen, units)) {
      const int unit = word * kUnitsPerWord + std::countr_zero(starts);
      if (claimed[word].compare_exchange_weak(seen, seen | bits_of(unit, units))) return unit;
    }
  }
  if (Cell::data_bytes(content) != 0) return kNoUnit;
  const int spare = kDataUnits + sender % kSpareCells;
  std::atomic<std::uint64_t>& word = claimed[spare / kUnitsPerWord];
  const std::uint64_t bit = bits_of(spare, 1);
  return (word.load() & bit) == 0 && (word.fetch_or(bit) & bit) == 0 ? spare : kNoUnit;
}

int Inbox::claim(int sender, std::size_t content) noexcept {
  const int unit = try_claim(sender, content);
  if (unit != kNoUnit) return unit;
  std::atomic<std::uint64_t>& word = waiters[sender % kWaiterBits / 64];
  const std::uint64_t bit = std::uint64_t{1} << sender % 64;
  if ((word.load() & bit) == 0) word.fetch_or(bit);
  return try_claim(sender, content);
}

void Inbox::post(int unit, int sender, std::size_t content, const FrameHeader& header) noexcept {
  Cell& cell = cells[unit];
  cell.stamp.store(sender, std::memory_order_relaxed);
  cell.content = static_cast<std::uint16_t>(content);
  cell.header = header;
  std::uint32_t seen = posts.load(std::memory_order_relaxed);
  do {
    cell.earlier_post = static_cast<std::uint16_t>(seen);
  } while (!posts.compare_exchange_weak(seen, (seen & kAlertBit) | (unit + 1)));
}

}  // namespace ringrun::detail
