// The ranks of a communicator in nested groups: by host, by NUMA node and by L3 cache.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "collectives/algorithms/generators.hpp"

namespace ringrun::detail::algorithms {

// Consecutive positions or chunks.
struct Range {
  int first = 0;
  int end = 0;

  int size() const { return end - first; }
  bool contains(int index) const { return index >= first && index < end; }
  Range overlap(Range other) const {
    const int start = std::max(first, other.first);
    return {start, std::max(start, std::min(end, other.end))};
  }
  // One of `parts` parts, of which the first are longer by one.
  Range part(int index, int parts) const {
    const auto start = [&](int at) {
      return first + at * (size() / parts) + std::min(at, size() % parts);
    };
    return {start(index), start(index + 1)};
  }
};

// Lines the ranks up so that every group is a range of positions.
class Levels {
 public:
  enum class Order : std::uint8_t {
    by_locality,
    by_rank,  // a group is then a run of ranks, and a host may have several
  };

  explicit Levels(const Participant& self, Order order = Order::by_locality);

  int rank_at(int position) const { return ranks_[position]; }
  std::vector<int> ranks_in(Range group) const;
  int position_of(int rank) const { return positions_[rank]; }
  int own_position() const { return own_position_; }

  Range everyone() const { return {0, static_cast<int>(ranks_.size())}; }
  const std::vector<Range>& hosts() const { return hosts_; }
  int host_count() const { return static_cast<int>(hosts_.size()); }
  int own_host_index() const { return own_host_index_; }
  Range own_host() const { return hosts_[own_host_index_]; }
  // The index of the host that is `offset` places from this one, round a ring.
  int host_at(int offset) const {
    return ((own_host_index_ + offset) % host_count() + host_count()) % host_count();
  }
  int fewest_host_ranks() const { return std::ranges::min(hosts_, {}, &Range::size).size(); }
  int most_host_ranks() const { return std::ranges::max(hosts_, {}, &Range::size).size(); }

  // The few groups that meet in a group of two or more ranks. They part at its outermost
  // boundaries.
  std::vector<Range> split(Range group) const;

 private:
  enum class Boundary : std::uint8_t { host, numa_node, l3_cache, rank };

  std::vector<int> ranks_;
  std::vector<int> positions_;
  std::vector<Boundary> boundaries_;  // the outermost before each position
  std::vector<Range> hosts_;
  int own_position_ = 0;
  int own_host_index_ = 0;
};

}  // namespace ringrun::detail::algorithms
