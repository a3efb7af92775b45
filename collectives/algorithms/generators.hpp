// The built-in algorithms. Each is a pure function that emits one rank's steps, which are right
// both in place and out of place.
#pragma once

#include <span>
#include <vector>

#include "collectives/locality.hpp"
#include "collectives/schedule.hpp"

namespace ringrun::detail {

// The rank for which steps are generated, and the call that it takes part in.
struct Participant {
  Collective collective = Collective::barrier;
  int rank = 0;
  int root = 0;
  std::span<const int> host_of_rank;       // hosts are numbered from 0, with no gaps
  std::span<const Locality> localities{};  // of each rank, or empty
  bool has_boards = false;                 // the ranks of each host may use theirs

  Locality locality_of(int other) const {
    return localities.empty() ? Locality{} : localities[other];
  }
  int ranks() const { return static_cast<int>(host_of_rank.size()); }
  int wrap(int number) const { return (number % ranks() + ranks()) % ranks(); }
};

namespace algorithms {

using Generator = RankSchedule(const Participant& self);

Generator ring_all_reduce, ring_reduce_scatter, ring_all_gather, ring_broadcast, ring_reduce;
Generator ring_scan, scatter_gather_broadcast;
Generator doubling_all_reduce, doubling_scan, halving_doubling_all_reduce, dissemination_barrier;
Generator tree_broadcast, tree_reduce, tree_all_reduce;
Generator bruck_all_gather, bruck_all_to_all;
Generator pairwise_all_gather, pairwise_all_to_all, pairwise_reduce_scatter;
Generator linear_gather, linear_scatter, tree_gather, tree_scatter, relayed_gather, relayed_scatter;
Generator chain_all_reduce, chain_reduce_scatter, chain_reduce;
Generator gathered_all_reduce, gathered_reduce_scatter, gathered_reduce, gathered_scan;
Generator ordered_all_reduce, ordered_reduce_scatter, ordered_reduce, ordered_scan;
Generator hierarchical_all_reduce, hierarchical_reduce_scatter, hierarchical_all_gather;
Generator hierarchical_broadcast, hierarchical_reduce;
Generator hierarchical_doubling_all_reduce, hierarchical_doubling_reduce_scatter;
Generator hierarchical_doubling_all_gather, hierarchical_doubling_barrier;
Generator hierarchical_tree_broadcast, hierarchical_tree_reduce, hierarchical_tree_gather;
Generator hierarchical_tree_scatter, hierarchical_tree_scan, hierarchical_grid_all_to_all;
Generator one_shot_reduction, one_shot_reduce_scatter, one_shot_all_gather, one_shot_all_to_all;
Generator one_shot_broadcast, one_shot_gather, one_shot_scatter, one_shot_barrier;
Generator sliced_reduction;
Generator direct_all_reduce, direct_reduce_scatter, direct_all_gather, direct_broadcast;

inline Operand input(int chunk = 0) { return {Place::input, chunk}; }
inline Operand output(int chunk = 0) { return {Place::output, chunk}; }
inline Operand scratch(int chunk = 0) { return {Place::scratch, chunk}; }
inline Operand link(int peer, int channel = 0) { return {Place::link, channel, peer}; }
inline Operand slot(int owner, int index = 0) { return {Place::board, index, owner}; }
inline Operand shared(int owner, int chunk = 0) { return {Place::shared, chunk, owner}; }

// A step that names no input or output chunk, and moves as much as `chunk` holds.
inline Step sized_like(int chunk, std::vector<Operand> sources, std::vector<Operand> sinks) {
  return {.sources = std::move(sources), .sinks = std::move(sinks), .sized_like = {chunk}};
}

// Starts with the next rank, so that the ranks do not all turn to the same one at once.
void for_each_peer(const Participant& self, auto visit) {
  for (int ahead = 1; ahead < self.ranks(); ++ahead) visit(self.wrap(self.rank + ahead));
}

// An ordered subset of the ranks, and this rank's position in it.
struct Team {
  std::vector<int> members;
  int position = 0;
  int channel = 0;

  int size() const { return static_cast<int>(members.size()); }
  int position_at(int offset) const { return ((position + offset) % size() + size()) % size(); }
  int rank_at(int offset) const { return members[position_at(offset)]; }
};

Team team_in_rank_order(const Participant& self);
// The ranks of a host are adjacent, so that a ring enters and leaves each host once.
Team team_in_host_order(const Participant& self, int first_rank = 0);

// All-reduces among a team, from `source` into the output. The ring takes a chunk for each member
// from `first_chunk` on, and doubling takes chunk 0.
void append_ring_all_reduce(Lane& lane, const Team& team, Place source, int first_chunk);
void append_doubling_all_reduce(Lane& lane, const Team& team, Place source);

}  // namespace algorithms
}  // namespace ringrun::detail
