#include "transport/shm/free_ranges.hpp"

#include "base/mapping.hpp"

namespace ringrun::detail {

void FreeRanges::insert(AddressRange range) {
  if (range.bytes == 0) return;
  by_start_.emplace(range.start, range.bytes);
  by_size_.emplace(range.bytes, range.start);
}

void FreeRanges::remove(AddressRange range) {
  by_start_.erase(range.start);
  by_size_.erase({range.bytes, range.start});
}

AddressRange FreeRanges::add(AddressRange range, AddressRange bounds) {
  if (const auto next = by_start_.find(range.end());
      next != by_start_.end() && range.end() != bounds.end()) {
    range.bytes += next->second;
    remove({next->first, next->second});
  }
  if (const auto next = by_start_.lower_bound(range.start);
      next != by_start_.begin() && range.start != bounds.start) {
    const AddressRange previous{std::prev(next)->first, std::prev(next)->second};
    if (previous.end() == range.start) {
      range = {previous.start, previous.bytes + range.bytes};
      remove(previous);
    }
  }
  insert(range);
  return range;
}

std::optional<std::uintptr_t> FreeRanges::take(std::size_t bytes, std::size_t alignment_bytes) {
  // The tightest range may be badly aligned. One with room for any padding always serves.
  for (const std::size_t least_bytes : {bytes, bytes + alignment_bytes - 1}) {
    const auto found = by_size_.lower_bound({least_bytes, 0});
    if (found == by_size_.end()) break;
    const AddressRange range{found->second, found->first};
    if (round_up(range.start, alignment_bytes) + bytes <= range.end())
      return take_from(range, bytes, alignment_bytes);
  }
  return std::nullopt;
}

std::uintptr_t FreeRanges::take_from(AddressRange range, std::size_t bytes,
                                     std::size_t alignment_bytes) {
  const AddressRange taken{round_up(range.start, alignment_bytes), bytes};
  remove(range);
  insert({range.start, taken.start - range.start});
  insert({taken.end(), range.end() - taken.end()});
  return taken.start;
}

}  // namespace ringrun::detail
