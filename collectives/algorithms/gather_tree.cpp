// Gather and scatter in which the root talks to few ranks.
#include "collectives/algorithms/gather_tree.hpp"

#include <algorithm>
#include <cmath>

namespace ringrun::detail::algorithms {
namespace {

// Each hop copies the blocks again, so the tree is wider than that of a broadcast.
constexpr int kGatherRadix = 8;

std::vector<std::int32_t> blocks_in(Subtree subtree, const BlocksOf& blocks_of) {
  std::vector<std::int32_t> blocks;
  for (int member = 0; member < subtree.members; ++member) {
    const std::vector<std::int32_t> more = blocks_of(subtree.first + member);
    blocks.insert(blocks.end(), more.begin(), more.end());
  }
  return blocks;
}

Step move_blocks(std::vector<std::int32_t> blocks, Operand from, Operand to) {
  const auto chunks = static_cast<std::int32_t>(blocks.size());
  return {{from}, {to}, chunks, {}, std::move(blocks)};
}

// A scatter is a gather with each step, and their order, turned round.
void append_reversed(Lane& lane, Lane steps) {
  std::ranges::reverse(steps);
  for (Step& step : steps) {
    std::swap(step.sources, step.sinks);
    lane.push_back(std::move(step));
  }
}

RankSchedule as_scatter(RankSchedule gather) {
  Lane lane;
  append_reversed(lane, std::move(gather.lanes.front()));
  for (Step& step : lane) {
    if (step.sources[0].place == Place::output) step.sources[0].place = Place::input;
    if (step.sinks[0].place == Place::input) step.sinks[0].place = Place::output;
  }
  return {.scratch_chunks = gather.scratch_chunks, .lanes = {std::move(lane)}};
}

// Cuts the team into runs of whole hosts, each with at least the square root of its size.
std::vector<std::span<const int>> relay_groups(const Participant& self, const Team& team) {
  const auto least = static_cast<int>(std::ceil(std::sqrt(team.size())));
  const auto host_at = [&](int position) { return self.host_of_rank[team.members[position]]; };
  const bool is_one_host = host_at(0) == host_at(team.size() - 1);
  std::vector<std::span<const int>> groups;
  for (int first = 0, end = 0; first < team.size(); first = end) {
    end = std::min(first + least, team.size());
    while (!is_one_host && end < team.size() && host_at(end) == host_at(end - 1)) ++end;
    groups.push_back(std::span(team.members).subspan(first, end - first));
  }
  return groups;
}

// The root takes a block from each group in turn, so that all relays work at once.
Lane collect_from_relays(std::span<const std::span<const int>> groups) {
  const int root = groups[0][0];
  std::vector<std::pair<std::size_t, Step>> turns{{0, {{input()}, {output(root)}}}};
  for (const std::span<const int> group : groups) {
    for (std::size_t turn = 0; turn < group.size(); ++turn) {
      const int owner = group[turn];
      if (owner == root) continue;
      turns.push_back({turn, {{link(group[0] == root ? owner : group[0])}, {output(owner)}}});
    }
  }
  std::ranges::stable_sort(turns, {}, &std::pair<std::size_t, Step>::first);
  Lane lane;
  for (auto& [turn, step] : turns) lane.push_back(std::move(step));
  return lane;
}

}  // namespace

GatherNode gather_node(const Team& team) {
  GatherNode node{.own = {team.position, team.size() - team.position}};
  for (int stride = 1; stride < team.size(); stride *= kGatherRadix) {
    if (const int digit = team.position / stride % kGatherRadix; digit != 0) {
      node.parent = team.rank_at(-digit * stride);
      node.own.members = std::min(node.own.members, stride);
      break;
    }
    for (int child = 1; child < kGatherRadix; ++child) {
      const int first = team.position + child * stride;
      if (first >= team.size()) break;
      node.children.push_back({first, std::min(stride, team.size() - first)});
    }
  }
  return node;
}

std::vector<std::int32_t> blocks_below(const Team& team, const BlocksOf& blocks_of) {
  return blocks_in(gather_node(team).own, blocks_of);
}

void append_tree_gather(Lane& lane, const Team& team, const BlocksOf& blocks_of, Operand own) {
  const GatherNode node = gather_node(team);
  const std::vector<std::int32_t> own_blocks = blocks_of(team.position);
  if (node.parent && !node.children.empty() && own != scratch()) {
    lane.push_back(move_blocks(own_blocks, own, scratch()));
    own = scratch();
  }
  auto held = static_cast<int>(own_blocks.size());
  for (const Subtree child : node.children) {
    lane.push_back(move_blocks(blocks_in(child, blocks_of),
                               link(team.members[child.first], team.channel), scratch(held)));
    held += lane.back().chunks;
  }
  if (!node.parent) return;
  lane.push_back(
      move_blocks(blocks_in(node.own, blocks_of), own, link(*node.parent, team.channel)));
}

void append_tree_scatter(Lane& lane, const Team& team, const BlocksOf& blocks_of, Operand own) {
  Lane gather;
  append_tree_gather(gather, team, blocks_of, own);
  append_reversed(lane, std::move(gather));
}

RankSchedule tree_gather(const Participant& self) {
  const Team team = team_in_host_order(self, self.root);
  const BlocksOf own_block = [&team](int position) { return std::vector{team.members[position]}; };
  const std::vector<std::int32_t> blocks = blocks_below(team, own_block);
  Lane lane;
  if (self.rank == self.root) lane.push_back({{input()}, {output(self.root)}});
  append_tree_gather(lane, team, own_block, input());
  for (int index = 1; self.rank == self.root && index < team.size(); ++index) {
    if (index > 1 && blocks[index] == blocks[index - 1] + 1) {
      ++lane.back().chunks;
    } else {
      lane.push_back({{scratch(index)}, {output(blocks[index])}});
    }
  }
  return {.scratch_chunks = blocks.size() > 1 ? static_cast<int>(blocks.size()) : 0,
          .lanes = {lane}};
}

RankSchedule tree_scatter(const Participant& self) { return as_scatter(tree_gather(self)); }

// The first rank of each group passes on the blocks of the others, a frame at a time.
RankSchedule relayed_gather(const Participant& self) {
  const Team team = team_in_host_order(self, self.root);
  const std::vector<std::span<const int>> groups = relay_groups(self, team);
  if (self.rank == self.root) return {.lanes = {collect_from_relays(groups)}};

  const std::span<const int> group = *std::ranges::find_if(
      groups, [&](std::span<const int> ranks) { return std::ranges::count(ranks, self.rank) > 0; });
  if (self.rank != group[0]) return {.lanes = {{{{input()}, {link(group[0])}}}}};
  Lane lane{{{input()}, {link(self.root)}}};
  for (const int owner : group.subspan(1))
    lane.push_back(sized_like(owner, {link(owner)}, {link(self.root)}));
  return {.lanes = {lane}};
}

RankSchedule relayed_scatter(const Participant& self) { return as_scatter(relayed_gather(self)); }

}  // namespace ringrun::detail::algorithms
