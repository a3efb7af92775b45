// Dinic's algorithm.
#pragma once

#include <vector>

namespace ringrun::detail::synthesis {

class MaxFlow {
 public:
  explicit MaxFlow(int nodes) : edges_from_(nodes) {}

  void add_edge(int from, int to, double capacity);
  // Uses up the capacities: run it on a copy to ask again.
  double run(int source, int sink);
  // After run(), the source's side of a smallest cut.
  bool on_source_side(int node) const { return level_[node] >= 0; }

 private:
  struct Edge {
    int to;
    double room;
  };

  bool find_levels(int source, int sink);
  double push(int node, int sink, double most);

  std::vector<Edge> edges_;  // each is followed by its reverse
  std::vector<std::vector<int>> edges_from_;
  std::vector<int> level_;
  std::vector<std::size_t> next_edge_;
};

}  // namespace ringrun::detail::synthesis
