// Algorithms for ranks that share a board. Every reduction is one pass over all ranks' shares in
// rank order. A schedule that uses the board has a single lane.
#include "collectives/algorithms/generators.hpp"

namespace ringrun::detail::algorithms {
namespace {

// The shares of the first `count` ranks: this rank's own chunk, and slot `index` of the others.
std::vector<Operand> posted_shares(const Participant& self, int count, int index) {
  std::vector<Operand> shares;
  shares.reserve(count);
  for (int rank = 0; rank < count; ++rank) {
    shares.push_back(rank == self.rank ? input(index) : slot(rank, index));
  }
  return shares;
}

Lane post_each_peers_chunk(const Participant& self) {
  Lane lane;
  for_each_peer(self, [&](int peer) { lane.push_back({{input(peer)}, {slot(self.rank, peer)}}); });
  return lane;
}

void add_barrier(Lane& lane, const Participant& self, int index) {
  if (self.ranks() == 1) return;
  lane.push_back({{}, {slot(self.rank, index)}, 0});
  lane.push_back({{}, {}, 0});
  for_each_peer(self, [&](int peer) { lane.back().sources.push_back(slot(peer, index)); });
}

Operand input_of(const Participant& self, int rank, int chunk) {
  return rank == self.rank ? input(chunk) : Operand{Place::peer_input, chunk, rank};
}

// This rank's chunk in the output of every rank.
std::vector<Operand> mapped_outputs(const Participant& self) {
  std::vector<Operand> sinks{output(self.rank)};
  for_each_peer(self, [&](int peer) { sinks.push_back({Place::peer_output, self.rank, peer}); });
  return sinks;
}

std::vector<Operand> mapped_shares(const Participant& self) {
  std::vector<Operand> shares;
  shares.reserve(self.ranks());
  for (int rank = 0; rank < self.ranks(); ++rank) shares.push_back(input_of(self, rank, self.rank));
  return shares;
}

// Peers' buffers are ready after the first barrier, and are theirs again after the second.
RankSchedule between_barriers(const Participant& self, const Lane& work, int chunks_per_block = 1) {
  Lane lane;
  add_barrier(lane, self, 0);
  lane.insert(lane.end(), work.begin(), work.end());
  add_barrier(lane, self, 1);
  return {.chunks_per_block = chunks_per_block, .board_slots = 2, .lanes = {lane}};
}

}  // namespace

// All-reduce, reduce and the scans: a rank that wants a result reduces the whole message itself.
RankSchedule one_shot_reduction(const Participant& self) {
  int shares = self.ranks();
  bool is_needed = self.ranks() > 1;
  if (self.collective == Collective::reduce) {
    is_needed = self.rank != self.root;
    if (is_needed) shares = 0;
  } else if (self.collective != Collective::all_reduce) {
    is_needed = self.rank + 1 < self.ranks();
    shares = self.rank + (self.collective == Collective::scan ? 1 : 0);
  }
  Lane lane;
  if (is_needed) lane.push_back({{input()}, {slot(self.rank)}});
  if (shares > 0) lane.push_back({posted_shares(self, shares, 0), {output()}});
  return {.board_slots = 1, .lanes = {lane}};
}

// All-reduce and reduce: each rank reduces one slice, and those that want the result collect them.
RankSchedule sliced_reduction(const Participant& self) {
  const bool everyone_collects = self.collective == Collective::all_reduce;
  const bool collects = everyone_collects || self.rank == self.root;
  Lane lane = post_each_peers_chunk(self);
  lane.push_back({posted_shares(self, self.ranks(), self.rank), {}});
  if (collects) lane.back().sinks.push_back(output(self.rank));
  if (everyone_collects || !collects) lane.back().sinks.push_back(slot(self.rank, self.rank));
  if (collects) {
    for_each_peer(self, [&](int peer) { lane.push_back({{slot(peer, peer)}, {output(peer)}}); });
  }
  return {.chunks_per_block = self.ranks(), .board_slots = self.ranks(), .lanes = {lane}};
}

RankSchedule one_shot_reduce_scatter(const Participant& self) {
  Lane lane = post_each_peers_chunk(self);
  lane.push_back({posted_shares(self, self.ranks(), self.rank), {output()}});
  return {.board_slots = self.ranks(), .lanes = {lane}};
}

RankSchedule one_shot_all_gather(const Participant& self) {
  Lane lane{{{input()}, {slot(self.rank)}}, {{input()}, {output(self.rank)}}};
  for_each_peer(self, [&](int peer) { lane.push_back({{slot(peer)}, {output(peer)}}); });
  return {.board_slots = 1, .lanes = {lane}};
}

RankSchedule one_shot_all_to_all(const Participant& self) {
  Lane lane = post_each_peers_chunk(self);
  lane.push_back({{input(self.rank)}, {output(self.rank)}});
  for_each_peer(self, [&](int peer) { lane.push_back({{slot(peer, self.rank)}, {output(peer)}}); });
  return {.board_slots = self.ranks(), .lanes = {lane}};
}

RankSchedule one_shot_broadcast(const Participant& self) {
  const Operand posted = slot(self.root);
  const Step step = self.rank == self.root ? Step{{input()}, {posted}} : Step{{posted}, {output()}};
  return {.board_slots = 1, .lanes = {{step}}};
}

RankSchedule one_shot_gather(const Participant& self) {
  const bool is_root = self.rank == self.root;
  Lane lane{{{input()}, {is_root ? output(self.root) : slot(self.rank)}}};
  if (is_root)
    for_each_peer(self, [&](int peer) { lane.push_back({{slot(peer)}, {output(peer)}}); });
  return {.board_slots = 1, .lanes = {lane}};
}

RankSchedule one_shot_scatter(const Participant& self) {
  const bool is_root = self.rank == self.root;
  Lane lane = is_root ? post_each_peers_chunk(self) : Lane{};
  lane.push_back({{is_root ? input(self.root) : slot(self.root, self.rank)}, {output()}});
  return {.board_slots = self.ranks(), .lanes = {lane}};
}

RankSchedule one_shot_barrier(const Participant& self) {
  Lane lane;
  add_barrier(lane, self, 0);
  return {.board_slots = 1, .lanes = {lane}};
}

RankSchedule direct_all_reduce(const Participant& self) {
  return between_barriers(self, {{mapped_shares(self), mapped_outputs(self)}}, self.ranks());
}

RankSchedule direct_reduce_scatter(const Participant& self) {
  return between_barriers(self, {{mapped_shares(self), {output()}}});
}

RankSchedule direct_all_gather(const Participant& self) {
  return between_barriers(self, {Step{{input()}, mapped_outputs(self)}});
}

// Each rank copies one slice, so the root's core works too.
RankSchedule direct_broadcast(const Participant& self) {
  Step step{{input_of(self, self.root, self.rank)}, {}};
  for (int rank = 0; rank < self.ranks(); ++rank) {
    if (rank == self.root) continue;
    step.sinks.push_back(rank == self.rank ? output(rank)
                                           : Operand{Place::peer_output, self.rank, rank});
  }
  return between_barriers(self, step.sinks.empty() ? Lane{} : Lane{step}, self.ranks());
}

}  // namespace ringrun::detail::algorithms
