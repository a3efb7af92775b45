// Tells those who wait for sets of ranks when the ranks have acted.
//
// A run of ranks is watched at a few nodes of a binary tree over all ranks. So the work for N
// watchers that each await the whole job is N log N, and not N squared.
#pragma once

#include <bit>
#include <vector>

#include "runtime/control/diagnosis/rank_set.hpp"

namespace ringrun::detail::control {

class RankWatchers {
 public:
  explicit RankWatchers(std::size_t ranks) : leaves_(std::bit_ceil(ranks)), nodes_(2 * leaves_) {}

  // Returns after how many notices the wait is over.
  std::size_t watch(int watcher, const RankSet& awaited, bool awaits_any) {
    std::size_t parts = 0;
    const auto watch_at = [&](std::size_t node) {
      (awaits_any ? nodes_[node].await_any : nodes_[node].await_all).push_back(watcher);
      ++parts;
    };
    for (const RankSet::Run& run : awaited.runs()) {
      for (std::size_t low = leaves_ + run.first, high = leaves_ + run.end; low < high;
           low /= 2, high /= 2) {
        if (low % 2 == 1) watch_at(low++);
        if (high % 2 == 1) watch_at(--high);
      }
    }
    return awaits_any ? 1 : parts;
  }

  // A rank acts once at most. `notify` takes a watcher.
  template <typename Notify>
  void act(int rank, Notify notify) {
    for (std::size_t index = leaves_ + rank, width = 1; index > 0; index /= 2, width *= 2) {
      Node& node = nodes_[index];
      if (++node.acted == 1) {
        for (const int watcher : node.await_any) notify(watcher);
      }
      if (node.acted == width) {
        for (const int watcher : node.await_all) notify(watcher);
      }
    }
  }

 private:
  struct Node {
    std::size_t acted = 0;  // of the ranks beneath it
    std::vector<int> await_any, await_all;
  };

  std::size_t leaves_;
  std::vector<Node> nodes_;  // the root is 1, and the children of n are 2n and 2n + 1
};

}  // namespace ringrun::detail::control
