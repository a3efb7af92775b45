#include "collectives/synthesis/forest.hpp"

#include <algorithm>

namespace ringrun::detail::synthesis {

std::vector<int> Tree::depths() const {
  std::vector<int> depth(parent.size(), -1);
  depth[root] = 0;
  for (int rank = 0; rank < int(parent.size()); ++rank) {
    int climbed = 0;
    int known = rank;
    for (; depth[known] < 0; known = parent[known]) ++climbed;
    for (int at = rank; at != known; at = parent[at]) depth[at] = depth[known] + climbed--;
  }
  return depth;
}

std::vector<int> Tree::subtree_sizes() const {
  std::vector<int> children(parent.size());
  for (const int above : parent) {
    if (above >= 0) ++children[above];
  }
  std::vector<int> size(parent.size(), 1);
  for (int rank = 0; rank < int(parent.size()); ++rank) {
    for (int at = rank; at != root && children[at] == 0; at = parent[at]) {
      children[at] = -1;
      size[parent[at]] += size[at];
      --children[parent[at]];
    }
  }
  return size;
}

void add_arc_load(const Quotient& quotient, const Arc& arc, double messages, Loads& loads) {
  for (const Use& use : arc.uses) {
    loads[use.resource] += messages * use.share * quotient.us_per_byte(use.resource);
  }
}

void add_tree_load(const Demand& demand, const Tree& tree, double factor, Loads& loads) {
  const std::vector<int> sizes = demand.personalized ? tree.subtree_sizes() : std::vector<int>{};
  for (int rank = 0; rank < int(tree.parent.size()); ++rank) {
    if (rank == tree.root) continue;
    add_arc_load(demand.quotient, *demand.quotient.arc(tree.parent[rank], rank),
                 factor * (demand.personalized ? sizes[rank] : 1), loads);
  }
}

Loads forest_loads(const Demand& demand, const Forest& forest) {
  Loads loads(demand.quotient.resources());
  for (const Tree& tree : forest.trees) add_tree_load(demand, tree, 1, loads);
  return loads;
}

double heaviest(const Loads& loads) { return loads.empty() ? 0 : std::ranges::max(loads); }

std::int64_t count_sends(const Demand& demand, const Forest& forest) {
  std::int64_t sends = 0;
  for (const Tree& tree : forest.trees) {
    for (const int depth : tree.depths()) sends += demand.personalized ? depth : std::min(depth, 1);
  }
  return sends * std::ssize(demand.quotient.images());
}

Budget::Budget(double seconds) : start_(std::chrono::steady_clock::now()), seconds_(seconds) {}

double Budget::seconds_left() const {
  return seconds_ -
         std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

}  // namespace ringrun::detail::synthesis
