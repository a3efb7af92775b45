#include "launcher/job/shared_calls.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/worlds/process_id.hpp"

namespace ringrun::detail {

void SharedCalls::add_world(int world, int size) {
  first_numbers_[world] = next_number_;
  worlds_[next_number_] = world;
  next_number_ += size;
}

std::optional<std::string> SharedCalls::record(int world, int rank,
                                               const control::DigestBatch& batch) {
  if ((batch.context & kDrawnContextBit) == 0) return std::nullopt;
  const auto conflict = table_.record(first_numbers_.at(world) + rank, batch);
  if (!conflict) return std::nullopt;
  const auto place_of = [this](int number) {
    const auto& [first_number, its_world] = *std::prev(worlds_.upper_bound(number));
    return std::pair(its_world, number - first_number);
  };
  const auto [one, other] = std::minmax({place_of(conflict->rank), place_of(conflict->other_rank)});
  if (one.first == other.first) return std::nullopt;  // that world's coordinator says more
  return fmt::format(
      "rank {} of world {} and rank {} of world {} made different calls on a communicator that "
      "they "
      "share, at collective #{} or before",
      one.second, one.first, other.second, other.first, conflict->sequence);
}

}  // namespace ringrun::detail
