// Algorithms for ranks that share a board. Every reduction is one pass over all ranks' shares in
// rank order.
#include "collectives/algorithms/generators.hpp"

namespace ringrun::detail::algorithms {
namespace {

// The shares of the first `count` ranks: this rank's own input, and the others' slots.
std::vector<Operand> posted_shares(const Participant& self, int count) {
  std::vector<Operand> shares;
  shares.reserve(count);
  for (int rank = 0; rank < count; ++rank) {
    shares.push_back(rank == self.rank ? input() : slot(rank));
  }
  return shares;
}

// How a rank gives each peer its chunk of the input. Among a few, each chunk has a slot and can be
// read at once. Among many that would take flags by the square, so one flag announces them all.
class Deal {
 public:
  explicit Deal(const Participant& self) : self_(self) {}

  // A slot that the deal leaves free.
  Operand free_slot_of(int rank) const { return slot(rank, has_slots() ? rank : 1); }

  void post(Lane& lane) const {
    const int own = self_.rank;
    if (has_slots()) {
      for_each_peer(self_, [&](int peer) { lane.push_back({{input(peer)}, {slot(own, peer)}}); });
      return;
    }
    if (own > 0) lane.push_back({{input()}, {shared(own)}, own});
    if (const int rest = self_.ranks() - own - 1; rest > 0)
      lane.push_back({{input(own + 1)}, {shared(own, own + 1)}, rest});
    lane.push_back({{}, {slot(own)}, 0});
  }

  // This rank's chunk from `dealer`, for a later step.
  Operand take(Lane& lane, int dealer) const {
    if (dealer == self_.rank) return input(dealer);
    if (has_slots()) return slot(dealer, self_.rank);
    lane.push_back({{slot(dealer)}, {}, 0});
    return shared(dealer, self_.rank);
  }
  std::vector<Operand> take_all(Lane& lane) const {
    std::vector<Operand> shares;
    shares.reserve(self_.ranks());
    for (int dealer = 0; dealer < self_.ranks(); ++dealer) shares.push_back(take(lane, dealer));
    return shares;
  }

  RankSchedule schedule_of(Lane lane, int chunks_per_block = 1) const {
    return {.chunks_per_block = chunks_per_block,
            .board_slots = has_slots() ? self_.ranks() : 2,
            .shared_chunks = has_slots() ? 0 : self_.ranks(),
            .lanes = {std::move(lane)}};
  }

 private:
  static constexpr int kMostSlots = 8;

  bool has_slots() const { return self_.ranks() <= kMostSlots; }

  const Participant& self_;
};

// Only the root reads, so no other rank has to wait for a third.
RankSchedule read_by_root(const Participant& self, RankSchedule schedule) {
  schedule.board_readers.emplace(self.rank == self.root ? 0 : 1, self.root);
  return schedule;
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
  if (shares > 0) lane.push_back({posted_shares(self, shares), {output()}});
  const RankSchedule schedule{.board_slots = 1, .lanes = {lane}};
  return self.collective == Collective::reduce ? read_by_root(self, schedule) : schedule;
}

// All-reduce and reduce: each rank reduces one slice, and those that want the result collect them.
RankSchedule sliced_reduction(const Participant& self) {
  const bool everyone_collects = self.collective == Collective::all_reduce;
  const bool collects = everyone_collects || self.rank == self.root;
  const Deal deal(self);
  Lane lane;
  deal.post(lane);
  Step reduction{deal.take_all(lane), {}};
  if (collects) reduction.sinks.push_back(output(self.rank));
  if (everyone_collects || !collects) reduction.sinks.push_back(deal.free_slot_of(self.rank));
  lane.push_back(reduction);
  if (collects) {
    for_each_peer(self, [&](int peer) {
      lane.push_back({{deal.free_slot_of(peer)}, {output(peer)}});
    });
  }
  return deal.schedule_of(lane, self.ranks());
}

RankSchedule one_shot_reduce_scatter(const Participant& self) {
  const Deal deal(self);
  Lane lane;
  deal.post(lane);
  const std::vector<Operand> shares = deal.take_all(lane);
  lane.push_back({shares, {output()}});
  return deal.schedule_of(lane);
}

RankSchedule one_shot_all_gather(const Participant& self) {
  Lane lane{{{input()}, {slot(self.rank)}}, {{input()}, {output(self.rank)}}};
  for_each_peer(self, [&](int peer) { lane.push_back({{slot(peer)}, {output(peer)}}); });
  return {.board_slots = 1, .lanes = {lane}};
}

RankSchedule one_shot_all_to_all(const Participant& self) {
  const Deal deal(self);
  Lane lane;
  deal.post(lane);
  lane.push_back({{input(self.rank)}, {output(self.rank)}});
  for_each_peer(self, [&](int peer) {
    const Operand block = deal.take(lane, peer);
    lane.push_back({{block}, {output(peer)}});
  });
  return deal.schedule_of(lane);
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
  return read_by_root(self, {.board_slots = 1, .lanes = {lane}});
}

RankSchedule one_shot_scatter(const Participant& self) {
  const Deal deal(self);
  Lane lane;
  if (self.rank == self.root) deal.post(lane);
  const Operand block = deal.take(lane, self.root);
  lane.push_back({{block}, {output()}});
  return deal.schedule_of(lane);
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
