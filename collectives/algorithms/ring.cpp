// Rings and chains: the least traffic per rank, in as many steps as there are ranks.
//
// In a ring's reduce-scatter a chunk starts at the rank after its owner, and each rank adds its
// share while passing it on. In the all-gather it starts at its owner and goes round once more.
#include "collectives/algorithms/generators.hpp"

namespace ringrun::detail::algorithms {
namespace {

// `chunk_at(-k)` is the chunk that belongs to the member k places back.
template <typename ChunkAt>
void reduce_around(Lane& lane, const Team& team, Place source, ChunkAt chunk_at, Operand result) {
  const Operand previous = link(team.rank_at(-1), team.channel);
  const Operand next = link(team.rank_at(1), team.channel);
  for (int back = 1; back <= team.size(); ++back) {
    Step step{{{source, chunk_at(-back)}}, {back == team.size() ? result : next}};
    if (back > 1) step.sources.insert(step.sources.begin(), previous);
    lane.push_back(step);
  }
}

// The lane's last step has produced this rank's own chunk.
template <typename ChunkAt>
void pass_around(Lane& lane, const Team& team, ChunkAt chunk_at) {
  for (int back = 1; back < team.size(); ++back) {
    lane.back().sinks.push_back(link(team.rank_at(1), team.channel));
    lane.push_back({{link(team.rank_at(-1), team.channel)}, {output(chunk_at(-back))}});
  }
}

}  // namespace

void append_ring_all_reduce(Lane& lane, const Team& team, Place source, int first_chunk) {
  const auto chunk_at = [&](int offset) { return first_chunk + team.position_at(offset); };
  reduce_around(lane, team, source, chunk_at, output(chunk_at(0)));
  pass_around(lane, team, chunk_at);
}

RankSchedule ring_all_reduce(const Participant& self) {
  Lane lane;
  append_ring_all_reduce(lane, team_in_host_order(self), Place::input, 0);
  return {.chunks_per_block = self.ranks(), .lanes = {lane}};
}

RankSchedule ring_reduce_scatter(const Participant& self) {
  const Team team = team_in_host_order(self);
  const auto block_at = [&](int offset) { return team.rank_at(offset); };
  Lane lane;
  reduce_around(lane, team, Place::input, block_at, output());
  return {.lanes = {lane}};
}

RankSchedule ring_all_gather(const Participant& self) {
  const Team team = team_in_host_order(self);
  Lane lane{{{input()}, {output(self.rank)}}};
  pass_around(lane, team, [&](int offset) { return team.rank_at(offset); });
  return {.lanes = {lane}};
}

RankSchedule ring_broadcast(const Participant& self) {
  const Team team = team_in_host_order(self, self.root);
  Step step{{team.position == 0 ? input() : link(team.rank_at(-1))}, {}};
  if (team.position > 0 || team.size() == 1) step.sinks.push_back(output());
  if (team.position + 1 < team.size()) step.sinks.push_back(link(team.rank_at(1)));
  return {.lanes = {{step}}};
}

RankSchedule ring_reduce(const Participant& self) {
  const Team team = team_in_host_order(self, self.root);
  Step step{{input()}, {team.position == 0 ? output() : link(team.rank_at(-1))}};
  if (team.position + 1 < team.size()) step.sources.push_back(link(team.rank_at(1)));
  return {.lanes = {{step}}};
}

RankSchedule ring_scan(const Participant& self) {
  const bool first = self.rank == 0;
  const bool last = self.rank + 1 == self.ranks();
  const bool inclusive = self.collective == Collective::scan;
  Step step{{input()}, {}};
  if (!first) step.sources = {inclusive ? link(self.rank - 1) : scratch(), input()};
  if (inclusive) step.sinks.push_back(output());
  if (!last) step.sinks.push_back(link(self.rank + 1));

  Lane lane;
  const bool keeps_prefix = !inclusive && !first;
  if (keeps_prefix) lane.push_back(sized_like(0, {link(self.rank - 1)}, {scratch()}));
  if (!step.sinks.empty()) lane.push_back(step);
  if (keeps_prefix) lane.push_back({{scratch()}, {output()}});
  return {.scratch_chunks = keeps_prefix ? 1 : 0, .lanes = {lane}};
}

// The root sends a chunk to each other rank, and those pass them round a ring of their own.
RankSchedule scatter_gather_broadcast(const Participant& self) {
  if (self.ranks() == 1) return ring_broadcast(self);
  Team others = team_in_host_order(self, self.root);
  others.members.erase(others.members.begin());
  Lane lane;
  if (self.rank == self.root) {
    for (int chunk = 0; chunk < others.size(); ++chunk) {
      lane.push_back({{input(chunk)}, {link(others.members[chunk])}});
    }
  } else {
    --others.position;
    lane.push_back({{link(self.root)}, {output(others.position)}});
    pass_around(lane, others, [&](int offset) { return others.position_at(offset); });
  }
  return {.chunks_per_block = others.size(), .lanes = {lane}};
}

}  // namespace ringrun::detail::algorithms
