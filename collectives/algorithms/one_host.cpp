// Algorithms for ranks that share a board. Every reduction is one pass over all ranks' shares in
// rank order. A schedule that uses the board has a single lane.
#include "collectives/algorithms/generators.hpp"

namespace ringrun::detail::algorithms {
namespace {

// Starts with the next rank, so that the ranks do not all read from the same one at once.
template <typename Visit>
void for_each_peer(const Role& role, Visit visit) {
  for (int ahead = 1; ahead < role.ranks(); ++ahead) visit(role.wrap(role.rank + ahead));
}

// The shares of the first `count` ranks: this rank's own chunk, and slot `index` of the others.
std::vector<Operand> posted_shares(const Role& role, int count, int index) {
  std::vector<Operand> shares;
  shares.reserve(count);
  for (int rank = 0; rank < count; ++rank) {
    shares.push_back(rank == role.rank ? input(index) : slot(rank, index));
  }
  return shares;
}

Lane post_each_peers_chunk(const Role& role) {
  Lane lane;
  for_each_peer(role, [&](int peer) { lane.push_back({{input(peer)}, {slot(role.rank, peer)}}); });
  return lane;
}

void add_barrier(Lane& lane, const Role& role, int index) {
  if (role.ranks() == 1) return;
  lane.push_back({{}, {slot(role.rank, index)}, 0});
  lane.push_back({{}, {}, 0});
  for_each_peer(role, [&](int peer) { lane.back().sources.push_back(slot(peer, index)); });
}

Operand input_of(const Role& role, int rank, int chunk) {
  return rank == role.rank ? input(chunk) : Operand{Place::peer_input, chunk, rank};
}

std::vector<Operand> mapped_shares(const Role& role) {
  std::vector<Operand> shares;
  shares.reserve(role.ranks());
  for (int rank = 0; rank < role.ranks(); ++rank) shares.push_back(input_of(role, rank, role.rank));
  return shares;
}

// Peers' buffers are ready after the first barrier, and are theirs again after the second.
RankSchedule between_barriers(const Role& role, const Lane& work, int chunks_per_block = 1) {
  Lane lane;
  add_barrier(lane, role, 0);
  lane.insert(lane.end(), work.begin(), work.end());
  add_barrier(lane, role, 1);
  return {.chunks_per_block = chunks_per_block, .board_slots = 2, .lanes = {lane}};
}

}  // namespace

// All-reduce, reduce and the scans: a rank that wants a result reduces the whole message itself.
RankSchedule one_shot_reduction(const Role& role) {
  int shares = role.ranks();
  bool is_needed = role.ranks() > 1;
  if (role.collective == Collective::reduce) {
    is_needed = role.rank != role.root;
    if (is_needed) shares = 0;
  } else if (role.collective != Collective::all_reduce) {
    is_needed = role.rank + 1 < role.ranks();
    shares = role.rank + (role.collective == Collective::scan ? 1 : 0);
  }
  Lane lane;
  if (is_needed) lane.push_back({{input()}, {slot(role.rank)}});
  if (shares > 0) lane.push_back({posted_shares(role, shares, 0), {output()}});
  return {.board_slots = 1, .lanes = {lane}};
}

// All-reduce and reduce: each rank reduces one slice, and those that want the result collect them.
RankSchedule sliced_reduction(const Role& role) {
  const bool everyone_collects = role.collective == Collective::all_reduce;
  const bool collects = everyone_collects || role.rank == role.root;
  Lane lane = post_each_peers_chunk(role);
  lane.push_back({posted_shares(role, role.ranks(), role.rank), {}});
  if (collects) lane.back().sinks.push_back(output(role.rank));
  if (everyone_collects || !collects) lane.back().sinks.push_back(slot(role.rank, role.rank));
  if (collects) {
    for_each_peer(role, [&](int peer) { lane.push_back({{slot(peer, peer)}, {output(peer)}}); });
  }
  return {.chunks_per_block = role.ranks(), .board_slots = role.ranks(), .lanes = {lane}};
}

RankSchedule one_shot_reduce_scatter(const Role& role) {
  Lane lane = post_each_peers_chunk(role);
  lane.push_back({posted_shares(role, role.ranks(), role.rank), {output()}});
  return {.board_slots = role.ranks(), .lanes = {lane}};
}

RankSchedule one_shot_all_gather(const Role& role) {
  Lane lane{{{input()}, {slot(role.rank)}}, {{input()}, {output(role.rank)}}};
  for_each_peer(role, [&](int peer) { lane.push_back({{slot(peer)}, {output(peer)}}); });
  return {.board_slots = 1, .lanes = {lane}};
}

RankSchedule one_shot_all_to_all(const Role& role) {
  Lane lane = post_each_peers_chunk(role);
  lane.push_back({{input(role.rank)}, {output(role.rank)}});
  for_each_peer(role, [&](int peer) { lane.push_back({{slot(peer, role.rank)}, {output(peer)}}); });
  return {.board_slots = role.ranks(), .lanes = {lane}};
}

RankSchedule one_shot_broadcast(const Role& role) {
  const Operand posted = slot(role.root);
  const Step step = role.rank == role.root ? Step{{input()}, {posted}} : Step{{posted}, {output()}};
  return {.board_slots = 1, .lanes = {{step}}};
}

RankSchedule one_shot_gather(const Role& role) {
  const bool is_root = role.rank == role.root;
  Lane lane{{{input()}, {is_root ? output(role.root) : slot(role.rank)}}};
  if (is_root)
    for_each_peer(role, [&](int peer) { lane.push_back({{slot(peer)}, {output(peer)}}); });
  return {.board_slots = 1, .lanes = {lane}};
}

RankSchedule one_shot_scatter(const Role& role) {
  const bool is_root = role.rank == role.root;
  Lane lane = is_root ? post_each_peers_chunk(role) : Lane{};
  lane.push_back({{is_root ? input(role.root) : slot(role.root, role.rank)}, {output()}});
  return {.board_slots = role.ranks(), .lanes = {lane}};
}

RankSchedule one_shot_barrier(const Role& role) {
  Lane lane;
  add_barrier(lane, role, 0);
  return {.board_slots = 1, .lanes = {lane}};
}

RankSchedule direct_all_reduce(const Role& role) {
  Step step{mapped_shares(role), {output(role.rank)}};
  for_each_peer(role, [&](int peer) {
    step.sinks.push_back({Place::peer_output, role.rank, peer});
  });
  return between_barriers(role, {step}, role.ranks());
}

RankSchedule direct_reduce_scatter(const Role& role) {
  return between_barriers(role, {{mapped_shares(role), {output()}}});
}

RankSchedule direct_all_gather(const Role& role) {
  Step step{{input()}, {output(role.rank)}};
  for_each_peer(role, [&](int peer) {
    step.sinks.push_back({Place::peer_output, role.rank, peer});
  });
  return between_barriers(role, {step});
}

// Each rank copies one slice, so the root's core works too.
RankSchedule direct_broadcast(const Role& role) {
  Step step{{input_of(role, role.root, role.rank)}, {}};
  for (int rank = 0; rank < role.ranks(); ++rank) {
    if (rank == role.root) continue;
    step.sinks.push_back(rank == role.rank ? output(rank)
                                           : Operand{Place::peer_output, role.rank, rank});
  }
  return between_barriers(role, step.sinks.empty() ? Lane{} : Lane{step}, role.ranks());
}

}  // namespace ringrun::detail::algorithms
