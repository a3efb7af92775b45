#include "collectives/synthesis/max_flow.hpp"

#include <algorithm>
#include <limits>

namespace ringrun::detail::synthesis {

void MaxFlow::add_edge(int from, int to, double capacity) {
  edges_from_[from].push_back(int(edges_.size()));
  edges_.push_back({to, capacity});
  edges_from_[to].push_back(int(edges_.size()));
  edges_.push_back({from, 0});
}

bool MaxFlow::find_levels(int source, int sink) {
  level_.assign(edges_from_.size(), -1);
  level_[source] = 0;
  std::vector<int> queue{source};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    for (const int id : edges_from_[queue[next]]) {
      const Edge& edge = edges_[id];
      if (edge.room <= 0 || level_[edge.to] >= 0) continue;
      level_[edge.to] = level_[queue[next]] + 1;
      queue.push_back(edge.to);
    }
  }
  return level_[sink] >= 0;
}

double MaxFlow::push(int node, int sink, double most) {
  if (node == sink) return most;
  for (std::size_t& next = next_edge_[node]; next < edges_from_[node].size(); ++next) {
    const int id = edges_from_[node][next];
    Edge& edge = edges_[id];
    if (edge.room <= 0 || level_[edge.to] != level_[node] + 1) continue;
    const double pushed = push(edge.to, sink, std::min(most, edge.room));
    if (pushed == 0) continue;
    edge.room -= pushed;  // leaves exactly 0 on the narrowest edge, so rounding cannot loop
    edges_[id ^ 1].room += pushed;
    return pushed;
  }
  return 0;
}

double MaxFlow::run(int source, int sink) {
  double total = 0;
  while (find_levels(source, sink)) {
    next_edge_.assign(edges_from_.size(), 0);
    while (const double pushed = push(source, sink, std::numeric_limits<double>::infinity())) {
      total += pushed;
    }
  }
  return total;
}

}  // namespace ringrun::detail::synthesis
