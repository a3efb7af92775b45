#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace ringrun::detail::synthesis {

// Disjoint sets of the numbers below a size.
class Partition {
 public:
  explicit Partition(int size) : parent_(size) { std::iota(parent_.begin(), parent_.end(), 0); }

  // The least member of the set.
  int leader(int item) {
    while (parent_[item] != item) item = parent_[item] = parent_[parent_[item]];
    return item;
  }

  void join(int a, int b) {
    a = leader(a);
    b = leader(b);
    parent_[std::max(a, b)] = std::min(a, b);
  }

  // Each item's set, numbered from 0 in the order of the leaders.
  std::vector<int> numbered() {
    std::vector<int> sets(parent_.size());
    int count = 0;
    for (int item = 0; item < int(sets.size()); ++item) {
      sets[item] = leader(item) == item ? count++ : sets[leader(item)];
    }
    return sets;
  }

 private:
  std::vector<int> parent_;
};

// How many items each set of such a numbering has.
inline std::vector<int> set_sizes(const std::vector<int>& sets) {
  std::vector<int> sizes(sets.empty() ? 0 : std::ranges::max(sets) + 1);
  for (const int set : sets) ++sizes[set];
  return sizes;
}

// The first item of each.
inline std::vector<int> set_leaders(const std::vector<int>& sets) {
  std::vector<int> leaders;
  for (int item = 0; item < int(sets.size()); ++item) {
    if (sets[item] == int(leaders.size())) leaders.push_back(item);
  }
  return leaders;
}

}  // namespace ringrun::detail::synthesis
