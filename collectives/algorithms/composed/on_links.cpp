#include "collectives/algorithms/composed/on_links.hpp"

namespace ringrun::detail::algorithms {
namespace {

enum Phase { kWithinHost, kAcrossHosts, kHandOut };  // each is a lane and a channel

void run_in_turn(std::vector<Lane>& lanes) {
  std::erase_if(lanes, [](const Lane& lane) { return lane.empty(); });
  for (int lane = 1; lane < std::ssize(lanes); ++lane) {
    lanes[lane].front().after = {{lane - 1, static_cast<int>(lanes[lane - 1].size()) - 1}};
  }
}

// A ring of all ranks, host by host, as this rank sees it.
struct HostRing {
  explicit HostRing(const Levels& levels)
      : team{levels.ranks_in(levels.everyone()), levels.own_position()},
        host(levels.own_host()),
        first(levels.rank_at(host.first)),
        last(levels.rank_at(host.end - 1)),
        enters_host(levels.host_count() > 1 && team.position == host.first),
        leaves_host(levels.host_count() > 1 && team.position + 1 == host.end) {}

  Team team;
  Range host;
  int first;  // the ranks at the ends of this host
  int last;
  bool enters_host;  // the ring does so at this rank
  bool leaves_host;
};

}  // namespace

// One rank of each host owns a slice: it reduces the host's shares, all-reduces them with the
// slice's owners on the other hosts, and hands out the result.
RankSchedule all_reduce_on_links(const Levels& levels) {
  const int slices = levels.fewest_host_ranks();
  const int slice_chunks = levels.host_count();
  const std::vector<int> locals = levels.ranks_in(levels.own_host());
  const int own_slice = levels.own_position() - levels.own_host().first;
  const int own_chunk = own_slice * slice_chunks;
  std::vector<Lane> lanes(3);

  for (int slice = 0; slice < slices; ++slice) {
    if (slice == own_slice) continue;
    lanes[kWithinHost].push_back(
        {{input(slice * slice_chunks)}, {link(locals[slice], kWithinHost)}, slice_chunks});
  }
  if (own_slice < slices) {
    Place partial = Place::input;
    for (const int peer : locals) {
      if (peer == locals[own_slice]) continue;
      lanes[kWithinHost].push_back(
          {{{partial, own_chunk}, link(peer, kWithinHost)}, {output(own_chunk)}, slice_chunks});
      lanes[kHandOut].push_back({{output(own_chunk)}, {link(peer, kHandOut)}, slice_chunks});
      partial = Place::output;
    }
    Team owners{{}, levels.own_host_index(), kAcrossHosts};
    for (const Range host : levels.hosts())
      owners.members.push_back(levels.rank_at(host.first + own_slice));
    append_ring_all_reduce(lanes[kAcrossHosts], owners, partial, own_chunk);
  }
  for (int slice = 0; slice < slices; ++slice) {
    if (slice == own_slice) continue;
    lanes[kHandOut].push_back(
        {{link(locals[slice], kHandOut)}, {output(slice * slice_chunks)}, slice_chunks});
  }
  run_in_turn(lanes);
  return {.chunks_per_block = slices * slice_chunks, .lanes = lanes};
}

// A ring, except that a block does not come back to its host: the last rank there passes it to the
// first in that round.
RankSchedule all_gather_on_links(const Levels& levels) {
  const HostRing ring(levels);
  const Team& team = ring.team;
  const Range next_host = levels.hosts()[levels.host_at(1)];
  Lane lane{{{input()}, {output(team.rank_at(0))}}};
  for (int round = 1; round < team.size(); ++round) {
    if (!ring.leaves_host || !next_host.contains(team.position_at(1 - round)))
      lane.back().sinks.push_back(link(team.rank_at(1)));
    const bool comes_back = round > team.size() - ring.host.size();
    if (ring.leaves_host && comes_back) {
      const int block = team.members[ring.host.first + team.size() - round];
      lane.push_back({{output(block)}, {link(ring.first)}});
    }
    const int sender = ring.enters_host && comes_back ? ring.last : team.rank_at(-1);
    lane.push_back({{link(sender)}, {output(team.rank_at(-round))}});
  }
  return {.lanes = {lane}};
}

// A ring, except that a partial result does not leave its owner's host only to come back: the last
// rank there gives it to the owner, and the next host starts that block afresh.
RankSchedule reduce_scatter_on_links(const Levels& levels) {
  const HostRing ring(levels);
  const Team& team = ring.team;
  const int fresh_blocks = ring.enters_host ? levels.hosts()[levels.host_at(-1)].size() : 1;
  Lane lane;
  for (int back = 1; back <= team.size(); ++back) {
    const int owner = team.rank_at(-back);
    const bool stays = ring.leaves_host && back < ring.host.size();
    Step step{{input(owner)}, {link(stays ? owner : team.rank_at(1))}};
    if (back == team.size()) step.sinks = {output()};
    if (back > fresh_blocks) step.sources.insert(step.sources.begin(), link(team.rank_at(-1)));
    lane.push_back(step);
  }
  if (levels.host_count() > 1 && !ring.leaves_host)
    lane.push_back({{output(), link(ring.last)}, {output()}});
  return {.lanes = {lane}};
}

}  // namespace ringrun::detail::algorithms
