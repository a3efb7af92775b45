// Algorithms in which every byte goes straight to the rank that needs it.
#include <algorithm>
#include <utility>

#include "collectives/algorithms/generators.hpp"

namespace ringrun::detail::algorithms {
namespace {

// Enough exchanges at once to hide latency, and few enough not to flood a receiver.
constexpr int kExchangesAtOnce = 8;

// In round k, ranks whose numbers add up to k exchange. Both directions of a pair are thus in one
// round, and in place a block is sent before it is overwritten. `outgoing(peer)` is the chunk to
// send, and `receive(peer)` is the step that takes the peer's.
void exchange_with_all(Lane& lane, const Participant& self, auto outgoing, auto receive) {
  for (int first = 0; first < self.ranks(); first += kExchangesAtOnce) {
    std::vector<int> partners;
    for (int round = first; round < std::min(first + kExchangesAtOnce, self.ranks()); ++round) {
      const int partner = self.wrap(round - self.rank);
      if (partner != self.rank) partners.push_back(partner);
    }
    for (const int peer : partners) lane.push_back({{outgoing(peer)}, {link(peer)}});
    for (const int peer : partners) lane.push_back(receive(peer));
  }
}

Step receive_block(int peer) { return {{link(peer)}, {output(peer)}}; }

// Reduces one chunk of the first `count` ranks in a single pass. The others' shares are in scratch.
Step reduce_in_rank_order(const Participant& self, int count, int own_chunk, Operand sink) {
  Step step{{}, {sink}};
  for (int rank = 0; rank < count; ++rank) {
    step.sources.push_back(rank == self.rank ? input(own_chunk) : scratch(rank));
  }
  return step;
}

Lane ordered_slices(const Participant& self, Operand result) {
  Lane lane;
  exchange_with_all(lane, self, input,
                    [&](int peer) { return sized_like(self.rank, {link(peer)}, {scratch(peer)}); });
  lane.push_back(reduce_in_rank_order(self, self.ranks(), self.rank, result));
  return lane;
}

}  // namespace

RankSchedule pairwise_all_gather(const Participant& self) {
  Lane lane;
  exchange_with_all(
      lane, self, [](int) { return input(); }, receive_block);
  lane.push_back({{input()}, {output(self.rank)}});
  return {.lanes = {lane}};
}

RankSchedule pairwise_all_to_all(const Participant& self) {
  Lane lane;
  exchange_with_all(lane, self, input, receive_block);
  lane.push_back({{input(self.rank)}, {output(self.rank)}});
  return {.lanes = {lane}};
}

RankSchedule pairwise_reduce_scatter(const Participant& self) {
  Lane lane;
  Operand partial = input(self.rank);
  exchange_with_all(lane, self, input, [&](int peer) {
    return Step{{std::exchange(partial, output()), link(peer)}, {output()}};
  });
  if (self.ranks() == 1) lane.push_back({{partial}, {output()}});
  return {.lanes = {lane}};
}

RankSchedule linear_gather(const Participant& self) {
  if (self.rank != self.root) return {.lanes = {{{{input()}, {link(self.root)}}}}};
  Lane lane{{{input()}, {output(self.root)}}};
  for_each_peer(self, [&](int peer) { lane.push_back(receive_block(peer)); });
  return {.lanes = {lane}};
}

RankSchedule linear_scatter(const Participant& self) {
  if (self.rank != self.root) return {.lanes = {{{{link(self.root)}, {output()}}}}};
  Lane lane;
  for_each_peer(self, [&](int peer) { lane.push_back({{input(peer)}, {link(peer)}}); });
  lane.push_back({{input(self.root)}, {output()}});
  return {.lanes = {lane}};
}

RankSchedule ordered_reduce_scatter(const Participant& self) {
  return {.scratch_chunks = self.ranks(), .lanes = {ordered_slices(self, output())}};
}

RankSchedule ordered_all_reduce(const Participant& self) {
  Lane lane = ordered_slices(self, output(self.rank));
  exchange_with_all(
      lane, self, [&](int) { return output(self.rank); }, receive_block);
  return {.chunks_per_block = self.ranks(), .scratch_chunks = self.ranks(), .lanes = {lane}};
}

RankSchedule ordered_reduce(const Participant& self) {
  if (self.rank != self.root) return linear_gather(self);
  Lane lane;
  for (int peer = 0; peer < self.ranks(); ++peer) {
    if (peer != self.root) lane.push_back(sized_like(0, {link(peer)}, {scratch(peer)}));
  }
  lane.push_back(reduce_in_rank_order(self, self.ranks(), 0, output()));
  return {.scratch_chunks = self.ranks(), .lanes = {lane}};
}

RankSchedule ordered_scan(const Participant& self) {
  Lane lane;
  for (int peer = self.rank + 1; peer < self.ranks(); ++peer) {
    lane.push_back({{input()}, {link(peer)}});
  }
  for (int peer = 0; peer < self.rank; ++peer) {
    lane.push_back(sized_like(0, {link(peer)}, {scratch(peer)}));
  }
  const int count = self.rank + (self.collective == Collective::scan ? 1 : 0);
  if (count > 0) lane.push_back(reduce_in_rank_order(self, count, 0, output()));
  return {.scratch_chunks = self.rank, .lanes = {lane}};
}

}  // namespace ringrun::detail::algorithms
