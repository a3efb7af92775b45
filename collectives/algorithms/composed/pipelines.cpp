// Long calls, in which as few bytes enter each host as can be. The phases within hosts and across
// them are lanes, so the network stays busy while the hosts work on neighbouring tiles.
#include <algorithm>

#include "collectives/algorithms/composed/leader_tree.hpp"
#include "collectives/algorithms/composed/on_links.hpp"
#include "collectives/algorithms/composed/slicing.hpp"
#include "collectives/tiles.hpp"

namespace ringrun::detail::algorithms {
namespace {

constexpr int kNetworkChannel = 0;
// Each further slice shortens the tiles, and adds a flag that every rank of the host reads.
constexpr int kMostSlices = 16;

// A bank holds a tile of all that a rank posts. With many chunks the tiles, and so the messages
// between hosts, would be too short to keep a network busy.
bool has_long_messages(const RankSchedule& schedule, const Levels& levels) {
  const std::size_t chunks = schedule.board_slots + schedule.shared_chunks;
  return levels.host_count() == 1 ||
         chunks * kLeastLinkTileBytes <= board_bank_bytes(levels.most_host_ranks());
}

int slices_for(const Levels& levels) { return std::min(levels.fewest_host_ranks(), kMostSlices); }

// The holders of this rank's slice on all hosts.
Team holders_of_own_slice(const Levels& levels, const Slicing& slicing) {
  Team team{{}, levels.own_host_index(), kNetworkChannel};
  for (int host = 0; host < levels.host_count(); ++host)
    team.members.push_back(slicing.holders_of(host)[slicing.own_index()]);
  return team;
}

// Copies the slices that this host's holders have posted to the output.
void collect_slices(Composer& composer, const Shelf& shelf, const Slicing& slicing, int host) {
  const std::vector<int>& holders = slicing.holders_of(host);
  const int count = static_cast<int>(holders.size());
  for (int ahead = 1; ahead <= count; ++ahead) {
    const int index = (slicing.own_index() + ahead) % count;
    const Bundle place = bundle_of(Place::output, slicing.slice_at(host, index));
    composer.copy(composer.take(shelf, holders[index], 0, place), place);
  }
}

// Two hosts swap whole slices, which moves what a ring would in one step.
void all_reduce_among_holders(Lane& lane, const Team& holders, Place source, int first_chunk) {
  if (holders.size() != 2) return append_ring_all_reduce(lane, holders, source, first_chunk);
  const Operand own{source, first_chunk};
  const Operand other = link(holders.rank_at(1), holders.channel);
  lane.push_back({{own}, {other}});
  lane.push_back({{own, other}, {output(first_chunk)}});
  if (holders.position == 1) std::swap(lane.back().sources[0], lane.back().sources[1]);
}

RankSchedule all_reduce_on_boards(const Participant& self, const Levels& levels) {
  const int host = levels.own_host_index();
  const int slices = slices_for(levels);
  const int slice_chunks = levels.host_count() == 2 ? 1 : levels.host_count();
  const Range chunks{0, slices * slice_chunks};
  const Slicing slicing(self, levels, chunks.size(), slices);
  Composer composer(self);
  const auto shares = slicing.reduce_in_host(composer, bundle_of(Place::input, chunks));
  const Shelf results = composer.add_shelf(slice_chunks);
  if (!shares.empty()) {
    const Range own = slicing.slice_at(host, slicing.own_index());
    const Bundle result = bundle_of(Place::output, own);
    const bool is_alone = shares.size() == 1 && levels.host_count() > 1;
    if (!is_alone) composer.reduce(shares, result);
    composer.start_phase();
    if (levels.host_count() > 1) {
      all_reduce_among_holders(composer.lane(), holders_of_own_slice(levels, slicing),
                               is_alone ? Place::input : Place::output, own.first);
    }
    composer.post(results, result, levels.ranks_in(levels.own_host()));
  }
  composer.start_phase();
  collect_slices(composer, results, slicing, host);
  return composer.finish(chunks.size());
}

// Each slice goes along a chain of its holders, which ends on the root's host.
RankSchedule reduce_on_boards(const Participant& self, const Levels& levels) {
  const int host = levels.own_host_index();
  const int hops_to_root =
      (host - self.host_of_rank[self.root] + levels.host_count()) % levels.host_count();
  const Range chunks{0, slices_for(levels)};
  const Slicing slicing(self, levels, chunks.size(), chunks.size());
  Composer composer(self);
  const auto shares = slicing.reduce_in_host(composer, bundle_of(Place::input, chunks));
  const Shelf results = composer.add_shelf(1);
  if (!shares.empty()) {
    const Team chain = holders_of_own_slice(levels, slicing);
    const int chunk = slicing.own_index();
    Bundle partial = composer.reduced(shares);
    composer.start_phase();
    Step step = sized_like(chunk, {partial.front().at}, {link(chain.rank_at(-1), chain.channel)});
    if (hops_to_root + 1 < chain.size())
      step.sources.push_back(link(chain.rank_at(1), chain.channel));
    if (hops_to_root > 0) {
      composer.lane().push_back(step);
    } else {
      if (chain.size() > 1) {
        partial = composer.scratch_like(partial);
        step.sinks = {partial.front().at};
        composer.lane().push_back(step);
      }
      composer.post(results, partial, {&self.root, 1});
    }
  }
  composer.start_phase();
  if (self.rank == self.root) collect_slices(composer, results, slicing, host);
  return composer.finish(chunks.size());
}

// The ranks of a host take turns to deal with the blocks of the ranks outside it.
class Outsiders {
 public:
  Outsiders(const Levels& levels, Range host) : levels_(levels), host_(host) {}

  // Which of the host's ranks deals with the block at that position.
  int turn_of(int position) const {
    return (position < host_.first ? position : position - host_.size()) % host_.size();
  }
  std::vector<int> ranks_of_turn(int turn) const {
    std::vector<int> ranks;
    for (int index = turn; index < count(); index += host_.size())
      ranks.push_back(levels_.rank_at(index < host_.first ? index : index + host_.size()));
    return ranks;
  }
  int most_in_a_turn() const { return (count() + host_.size() - 1) / host_.size(); }

 private:
  int count() const { return levels_.everyone().size() - host_.size(); }

  const Levels& levels_;
  Range host_;
};

// A block goes straight to one rank of each other host, which posts it there.
RankSchedule all_gather_on_boards(const Participant& self, const Levels& levels) {
  int most_imports = 0;
  for (const Range host : levels.hosts()) {
    if (host.size() > 1)
      most_imports = std::max(most_imports, Outsiders(levels, host).most_in_a_turn());
  }
  Composer composer(self);
  const Shelf own_blocks = composer.add_shelf(1);
  const Shelf imports = composer.add_shelf(most_imports);
  const std::vector<int> locals = levels.ranks_in(levels.own_host());
  const Bundle own{{input(), self.rank}};
  composer.post(own_blocks, own, locals);
  for (int ahead = 1; ahead < levels.host_count(); ++ahead) {
    const Range host = levels.hosts()[levels.host_at(ahead)];
    const int turn = Outsiders(levels, host).turn_of(levels.own_position());
    composer.send(own, levels.rank_at(host.first + turn), kNetworkChannel);
  }
  for (const int rank : locals)
    composer.copy(composer.take(own_blocks, rank, 0, own), {{output(rank), rank}});

  composer.start_phase();
  const Outsiders outsiders(levels, levels.own_host());
  const std::vector<int> senders =
      outsiders.ranks_of_turn(levels.own_position() - levels.own_host().first);
  for (const int rank : senders) composer.receive(rank, kNetworkChannel, {{output(rank), rank}});
  if (!senders.empty()) composer.post(imports, bundle_of(Place::output, senders), locals);

  composer.start_phase();
  for (int turn = 0; turn < std::ssize(locals); ++turn) {
    const Bundle place = bundle_of(Place::output, outsiders.ranks_of_turn(turn));
    if (!place.empty()) composer.copy(composer.take(imports, locals[turn], 0, place), place);
  }
  return composer.finish();
}

// A rank's slice is its own block and some outsiders', which it sends straight to their owners.
RankSchedule reduce_scatter_on_boards(const Participant& self, const Levels& levels) {
  const Slicing slicing(self, levels, self.ranks(), self.ranks());
  const Outsiders outsiders(levels, levels.own_host());
  Bundle blocks;
  for (int turn = 0; const int holder : slicing.holders_of(levels.own_host_index())) {
    blocks.push_back({input(holder), holder});
    append(blocks, bundle_of(Place::input, outsiders.ranks_of_turn(turn++)));
  }
  Composer composer(self);
  const std::vector<Bundle> shares = slicing.reduce_in_host(composer, blocks);
  if (levels.host_count() == 1) {
    composer.reduce(shares, {{output(), self.rank}});
    return composer.finish();
  }
  const Bundle partial = composer.reduced(shares);

  composer.start_phase();
  for (int piece = 1; const int owner : outsiders.ranks_of_turn(slicing.own_index()))
    composer.send({partial[piece++]}, owner, kNetworkChannel);

  composer.start_phase();
  for (int back = 1; back < levels.host_count(); ++back) {
    const int host = levels.host_at(-back);
    const int turn = Outsiders(levels, levels.hosts()[host]).turn_of(levels.own_position());
    const Operand sender = link(slicing.holders_of(host)[turn], kNetworkChannel);
    composer.lane().push_back({{back == 1 ? partial.front().at : output(), sender}, {output()}});
  }
  return composer.finish();
}

}  // namespace

RankSchedule hierarchical_all_reduce(const Participant& self) {
  const Levels levels(self);
  if (!self.has_boards) return all_reduce_on_links(levels);
  RankSchedule schedule = all_reduce_on_boards(self, levels);
  return has_long_messages(schedule, levels) ? schedule : all_reduce_on_links(levels);
}

RankSchedule hierarchical_reduce(const Participant& self) {
  const Levels levels(self);
  RankSchedule schedule = reduce_on_boards(self, levels);
  return has_long_messages(schedule, levels) ? schedule : ring_reduce(self);
}

RankSchedule hierarchical_all_gather(const Participant& self) {
  const Levels levels(self);
  RankSchedule schedule = all_gather_on_boards(self, levels);
  return has_long_messages(schedule, levels) ? schedule : all_gather_on_links(levels);
}

RankSchedule hierarchical_reduce_scatter(const Participant& self) {
  const Levels levels(self);
  RankSchedule schedule = reduce_scatter_on_boards(self, levels);
  return has_long_messages(schedule, levels) ? schedule : reduce_scatter_on_links(levels);
}

// Along a chain of the hosts' leaders, and down each host's tree.
RankSchedule hierarchical_broadcast(const Participant& self) {
  const Levels levels(self);
  const int root_host = self.host_of_rank[self.root];
  const auto leader_at = [&](int offset) {
    const int host = levels.host_at(offset);
    return host == root_host ? self.root : levels.rank_at(levels.hosts()[host].first);
  };
  Composer composer(self);
  LeaderTree tree(composer, levels, levels.own_host(), leader_at(0));
  if (tree.is_top()) {
    Step step{{output()}, {}};
    if (self.rank != self.root) step = {{link(leader_at(-1), kNetworkChannel)}, {output()}};
    if (levels.host_at(1) != root_host) step.sinks.push_back(link(leader_at(1), kNetworkChannel));
    if (!step.sinks.empty()) composer.lane().push_back(step);
  }
  composer.start_phase();
  tree.spread_down({{output()}});
  return composer.finish();
}

}  // namespace ringrun::detail::algorithms
