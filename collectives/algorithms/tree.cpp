// K-nomial trees. Written in base k, a rank's distance from the root loses its lowest non-zero
// digit to give the parent's.
#include <optional>

#include "collectives/algorithms/generators.hpp"

namespace ringrun::detail::algorithms {
namespace {

// A short send costs much less than a hop, so a wide, shallow tree beats a binomial one.
constexpr int kRadix = 4;

struct TreeNode {
  std::optional<int> parent;
  std::vector<int> children;  // the smallest subtree first
};

TreeNode tree_node(const Participant& self) {
  const Team team = team_in_host_order(self, self.root);
  TreeNode node;
  for (int stride = 1; stride < team.size() && !node.parent; stride *= kRadix) {
    const int digit = team.position / stride % kRadix;
    if (digit != 0) node.parent = team.rank_at(-digit * stride);
    for (int child = 1; digit == 0 && child < kRadix; ++child) {
      if (team.position + child * stride < team.size()) {
        node.children.push_back(team.rank_at(child * stride));
      }
    }
  }
  return node;
}

void reduce_upwards(Lane& lane, const TreeNode& node, Operand partial) {
  Step step = sized_like(0, {input()}, {});
  for (const int child : node.children) {
    if (step.sources.size() == 2) {
      step.sinks = {partial};
      lane.push_back(step);
      step.sources = {partial};
    }
    step.sources.push_back(link(child));
  }
  step.sinks = {node.parent ? link(*node.parent) : output()};
  lane.push_back(step);
}

void spread_downwards(Lane& lane, const TreeNode& node) {
  if (node.parent) lane.push_back({{link(*node.parent)}, {output()}});
  for (auto child = node.children.rbegin(); child != node.children.rend(); ++child) {
    lane.push_back({{output()}, {link(*child)}});
  }
}

}  // namespace

RankSchedule tree_broadcast(const Participant& self) {
  Lane lane;
  spread_downwards(lane, tree_node(self));
  return {.lanes = {lane}};
}

RankSchedule tree_reduce(const Participant& self) {
  Lane lane;
  reduce_upwards(lane, tree_node(self), scratch());
  return {.scratch_chunks = 1, .lanes = {lane}};
}

RankSchedule tree_all_reduce(const Participant& self) {
  const TreeNode node = tree_node(self);
  Lane lane;
  reduce_upwards(lane, node, output());
  spread_downwards(lane, node);
  return {.lanes = {lane}};
}

}  // namespace ringrun::detail::algorithms
