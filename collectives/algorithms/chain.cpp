// Reductions from left to right in which each rank talks to few others.
//
// In a chain the partial result visits the ranks in order, and the last rank hands out the result
// on a second lane. Both ways are pipelined, so a host that holds consecutive ranks takes in the
// message twice at most, however many ranks it has. A chain has a hop for each rank, so short
// messages are gathered instead, and reduced in one pass.
#include <algorithm>

#include "collectives/algorithms/gather_tree.hpp"

namespace ringrun::detail::algorithms {
namespace {

constexpr int kResultChannel = 1;

// Adds this rank's share to the partial result. The last rank's goes to `results`.
Step chain_step(const Participant& self, int chunk, int chunks, std::vector<Operand> results) {
  Step step{{input(chunk)}, std::move(results), chunks};
  if (self.rank > 0) step.sources.insert(step.sources.begin(), link(self.rank - 1));
  if (self.rank + 1 < self.ranks()) step.sinks = {link(self.rank + 1)};
  return step;
}

// The way back from the last rank: the ranks of each host, starting with that rank and its host.
std::vector<std::vector<int>> hosts_from_last(const Participant& self) {
  std::vector<std::vector<int>> hosts;
  for (const int rank : team_in_host_order(self, self.ranks() - 1).members) {
    if (hosts.empty() || self.host_of_rank[rank] != self.host_of_rank[hosts.back()[0]])
      hosts.emplace_back();
    hosts.back().push_back(rank);
  }
  return hosts;
}

std::size_t own_host(const Participant& self, const std::vector<std::vector<int>>& hosts) {
  const auto host_of = [&](const std::vector<int>& ranks) { return self.host_of_rank[ranks[0]]; };
  return std::ranges::find(hosts, self.host_of_rank[self.rank], host_of) - hosts.begin();
}

Operand result_link(int peer) { return link(peer, kResultChannel); }

RankSchedule with_lanes(int chunks_per_block, std::vector<Lane> lanes) {
  std::erase_if(lanes, [](const Lane& lane) { return lane.empty(); });
  return {.chunks_per_block = chunks_per_block, .lanes = std::move(lanes)};
}

// Leaves the result in the output of the team's first member.
RankSchedule reduce_at_first(const Participant& self, const Team& team) {
  const BlocksOf one_share = [](int) { return std::vector<std::int32_t>{0}; };
  Lane lane;
  append_tree_gather(lane, team, one_share, input());
  if (team.position == 0) {
    Step reduction{std::vector<Operand>(self.ranks(), input()), {output()}};
    for (int position = 1; position < team.size(); ++position)
      reduction.sources[team.members[position]] = scratch(position);
    lane.push_back(reduction);
  }
  const int held = gather_node(team).own.members;
  return {.scratch_chunks = held > 1 ? held : 0, .lanes = {lane}};
}

}  // namespace

// A lane may be only a few tiles ahead of another, while the result takes about two hops for each
// rank to return. With a chunk for each rank, enough is on its way to keep every hop busy.
RankSchedule chain_all_reduce(const Participant& self) {
  const int chunks = self.ranks();
  const std::vector<std::vector<int>> hosts = hosts_from_last(self);
  const std::size_t host = own_host(self, hosts);
  const std::vector<int>& locals = hosts[host];
  const auto own = std::ranges::find(locals, self.rank);

  // The result passes from host to host through their first ranks, and from those along each host.
  std::vector<int> takers;
  if (own == locals.begin() && host + 1 < hosts.size()) takers.push_back(hosts[host + 1][0]);
  if (own + 1 != locals.end()) takers.push_back(own[1]);
  std::vector<Operand> results{output()};
  if (!takers.empty()) results.push_back(result_link(takers[0]));

  std::vector<Lane> lanes{{chain_step(self, 0, chunks, results)}, {}};
  const bool is_last = self.rank + 1 == self.ranks();
  if (!is_last) {
    const int giver = own == locals.begin() ? hosts[host - 1][0] : own[-1];
    lanes[1].push_back({{result_link(giver)}, results, chunks});
  }
  if (takers.size() == 2) {
    // A lane of its own, so that the network never waits for the host.
    const StepRef arrival{is_last ? 0 : 1, 0};
    lanes.push_back({{{output()}, {result_link(takers[1])}, chunks, {arrival}}});
  }
  return with_lanes(chunks, lanes);
}

RankSchedule chain_reduce(const Participant& self) {
  const int chunks = self.ranks();
  const int last = self.ranks() - 1;
  const Operand result = self.root == last ? output() : result_link(self.root);
  std::vector<Lane> lanes{{chain_step(self, 0, chunks, {result})}};
  if (self.rank == self.root && self.root != last)
    lanes.push_back({{{result_link(last)}, {output()}, chunks}});
  return with_lanes(chunks, lanes);
}

// The last rank sends each block to the first rank of its owner's host, which passes it on.
RankSchedule chain_reduce_scatter(const Participant& self) {
  const int last = self.ranks() - 1;
  const std::vector<std::vector<int>> hosts = hosts_from_last(self);
  std::vector<int> relay_of(self.ranks());
  for (const std::vector<int>& ranks : hosts) {
    for (const int rank : ranks) relay_of[rank] = ranks[0] == last ? rank : ranks[0];
  }

  std::vector<Lane> lanes(2);
  for (int block = 0; block < self.ranks(); ++block) {
    const int relay = relay_of[block];
    lanes[0].push_back(chain_step(self, block, 1, {block == last ? output() : result_link(relay)}));
    if (block == last || (self.rank != block && self.rank != relay)) continue;
    lanes[1].push_back(sized_like(block, {result_link(self.rank == relay ? last : relay)},
                                  {self.rank == block ? output() : result_link(block)}));
  }
  return with_lanes(1, lanes);
}

RankSchedule gathered_reduce(const Participant& self) {
  return reduce_at_first(self, team_in_host_order(self, self.root));
}

RankSchedule gathered_all_reduce(const Participant& self) {
  RankSchedule schedule = gathered_reduce(self);
  const Lane spreading = tree_broadcast(self).lanes.front();
  schedule.lanes[0].insert(schedule.lanes[0].end(), spreading.begin(), spreading.end());
  return schedule;
}

// Bruck's all-to-all leaves the share of the rank i places back in scratch chunk i, and ends by
// copying each to the output.
RankSchedule gathered_reduce_scatter(const Participant& self) {
  RankSchedule schedule = bruck_all_to_all(self);
  Lane& lane = schedule.lanes.front();
  lane.resize(lane.size() - self.ranks());
  Step reduction{{}, {output()}};
  for (int rank = 0; rank < self.ranks(); ++rank)
    reduction.sources.push_back(scratch(self.wrap(self.rank - rank)));
  lane.push_back(reduction);
  return schedule;
}

// Scratch chunk i is the share of the rank i places back. Each step doubles how many are held.
RankSchedule gathered_scan(const Participant& self) {
  const auto shares = [](int count, Operand from, Operand to) {
    return Step{{from}, {to}, count, {}, std::vector<std::int32_t>(count, 0)};
  };
  Lane lane{{{input()}, {scratch()}}};
  for (int held = 1; held < self.ranks(); held *= 2) {
    if (self.rank + held < self.ranks())
      lane.push_back(shares(std::min(held, self.rank + 1), scratch(), link(self.rank + held)));
    if (const int giver = self.rank - held; giver >= 0)
      lane.push_back(shares(std::min(held, giver + 1), link(giver), scratch(held)));
  }
  Step reduction{{}, {output()}};
  for (int back = self.rank; back >= (self.collective == Collective::scan ? 0 : 1); --back)
    reduction.sources.push_back(scratch(back));
  if (!reduction.sources.empty()) lane.push_back(reduction);
  return {.scratch_chunks = self.rank + 1, .lanes = {lane}};
}

}  // namespace ringrun::detail::algorithms
