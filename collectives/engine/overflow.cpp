#include "collectives/engine/overflow.hpp"

#include <algorithm>
#include <new>

namespace ringrun::detail {

bool Overflow::post(std::uint64_t round, std::uint64_t signature, std::span<const std::byte> data,
                    std::uint64_t finished_round) noexcept {
  if (round > finished_round + kRounds) return false;
  const std::size_t bytes = sizeof(Post) + round_up(data.size(), alignof(Post));
  if (used_bytes_ + bytes > kBlockBytes || last_round_of_[block_] <= finished_round) {
    // The lowest free block, so that short stalls use the same few pages.
    const auto free = std::ranges::find_if(
        last_round_of_, [finished_round](std::uint64_t last) { return last <= finished_round; });
    if (free == last_round_of_.end()) return false;
    block_ = free - last_round_of_.begin();
    used_bytes_ = 0;
  }
  IndexEntry& entry = entry_of(round);
  entry.offset_bytes = kRounds * sizeof(IndexEntry) + block_ * kBlockBytes + used_bytes_;
  std::byte* place = mapping_.data() + entry.offset_bytes;
  new (place) Post{signature};
  std::ranges::copy(data, place + sizeof(Post));
  entry.round.store(round, std::memory_order_release);
  used_bytes_ += bytes;
  last_round_of_[block_] = round;
  return true;
}

const Overflow::Post* Overflow::find(std::uint64_t round) const noexcept {
  const IndexEntry& entry = entry_of(round);
  if (entry.round.load(std::memory_order_acquire) != round) return nullptr;
  return reinterpret_cast<const Post*>(mapping_.data() + entry.offset_bytes);
}

}  // namespace ringrun::detail
