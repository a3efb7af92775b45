#include "collectives/algorithms/composed/levels.hpp"

#include <numeric>

namespace ringrun::detail::algorithms {
namespace {

// A send takes longer than reading a flag, so fewer hosts than ranks meet at one level.
constexpr int kNetworkFanIn = 4;

// Stable, and linear in the ranks. No key is negative.
void counting_sort(std::vector<int>& ranks, auto key_of) {
  std::vector<int> starts(key_of(std::ranges::max(ranks, {}, key_of)) + 2);
  for (const int rank : ranks) ++starts[key_of(rank) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (const int rank : std::vector(ranks)) ranks[starts[key_of(rank)]++] = rank;
}

}  // namespace

Levels::Levels(const Participant& self, Order order)
    : ranks_(self.ranks()), positions_(self.ranks()) {
  const auto host = [&self](int rank) { return self.host_of_rank[rank]; };
  const auto node = [&self](int rank) {
    return self.locality_of(rank).numa_node - Locality::kUnbound;
  };
  const auto cache = [&self](int rank) {
    return self.locality_of(rank).l3_cache - Locality::kUnbound;
  };
  std::iota(ranks_.begin(), ranks_.end(), 0);
  if (order == Order::by_locality) {
    counting_sort(ranks_, cache);
    counting_sort(ranks_, node);
    counting_sort(ranks_, host);
  }
  const auto boundary_between = [&](int left, int right) {
    if (host(left) != host(right)) return Boundary::host;
    if (node(left) != node(right)) return Boundary::numa_node;
    return cache(left) != cache(right) ? Boundary::l3_cache : Boundary::rank;
  };
  for (int position = 0; position < self.ranks(); ++position) {
    const int rank = ranks_[position];
    positions_[rank] = position;
    boundaries_.push_back(position == 0 ? Boundary::host
                                        : boundary_between(ranks_[position - 1], rank));
    if (boundaries_.back() == Boundary::host) hosts_.push_back({position, position});
    ++hosts_.back().end;
    if (rank == self.rank) own_host_index_ = host_count() - 1;
  }
  own_position_ = positions_[self.rank];
}

std::vector<int> Levels::ranks_in(Range group) const {
  return {ranks_.begin() + group.first, ranks_.begin() + group.end};
}

std::vector<Range> Levels::split(Range group) const {
  Boundary level =
      *std::min_element(boundaries_.begin() + group.first + 1, boundaries_.begin() + group.end);
  if (level != Boundary::host && group.size() <= kHostFanIn) level = Boundary::rank;
  std::vector<int> starts{group.first};
  for (int position = group.first + 1; position < group.end; ++position) {
    if (boundaries_[position] <= level) starts.push_back(position);
  }
  const Range members{0, static_cast<int>(starts.size())};
  starts.push_back(group.end);

  // With too many members, neighbours meet first, in as few levels as the fan-in allows.
  const int fan_in = level == Boundary::host ? kNetworkFanIn : kHostFanIn;
  int most_in_part = 1;
  while (most_in_part * fan_in < members.size()) most_in_part *= fan_in;
  const int count = (members.size() + most_in_part - 1) / most_in_part;
  std::vector<Range> parts;
  for (int index = 0; index < count; ++index) {
    const Range part = members.part(index, count);
    parts.push_back({starts[part.first], starts[part.end]});
  }
  return parts;
}

}  // namespace ringrun::detail::algorithms
