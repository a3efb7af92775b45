// K-nomial trees. Written in base k, a rank's distance from the root loses its lowest non-zero
// digit to give the parent's.
#include <optional>

#include "collectives/algorithms/generators.hpp"

namespace ringrun::detail::algorithms {
namespace {

// A short send costs much less than a hop, so a wide, shallow tree beats a binomial one.
constexpr int kRadix = 4;

struct Family {
  std::optional<int> parent;
  std::vector<int> children;  // the smallest subtree first
};

Family family_of(const Role& role) {
  const Team team = team_in_host_order(role, role.root);
  Family family;
  for (int stride = 1; stride < team.size() && !family.parent; stride *= kRadix) {
    const int digit = team.position / stride % kRadix;
    if (digit != 0) family.parent = team.rank_at(-digit * stride);
    for (int child = 1; digit == 0 && child < kRadix; ++child) {
      if (team.position + child * stride < team.size()) {
        family.children.push_back(team.rank_at(child * stride));
      }
    }
  }
  return family;
}

void reduce_upwards(Lane& lane, const Family& family, Operand partial) {
  Step step = sized_like(0, {input()}, {});
  for (const int child : family.children) {
    if (step.sources.size() == 2) {
      step.sinks = {partial};
      lane.push_back(step);
      step.sources = {partial};
    }
    step.sources.push_back(link(child));
  }
  step.sinks = {family.parent ? link(*family.parent) : output()};
  lane.push_back(step);
}

void spread_downwards(Lane& lane, const Family& family) {
  if (family.parent) lane.push_back({{link(*family.parent)}, {output()}});
  for (auto child = family.children.rbegin(); child != family.children.rend(); ++child) {
    lane.push_back({{output()}, {link(*child)}});
  }
}

}  // namespace

RankSchedule tree_broadcast(const Role& role) {
  Lane lane;
  spread_downwards(lane, family_of(role));
  return {.lanes = {lane}};
}

RankSchedule tree_reduce(const Role& role) {
  Lane lane;
  reduce_upwards(lane, family_of(role), scratch());
  return {.scratch_chunks = 1, .lanes = {lane}};
}

RankSchedule tree_all_reduce(const Role& role) {
  const Family family = family_of(role);
  Lane lane;
  reduce_upwards(lane, family, output());
  spread_downwards(lane, family);
  return {.lanes = {lane}};
}

}  // namespace ringrun::detail::algorithms
