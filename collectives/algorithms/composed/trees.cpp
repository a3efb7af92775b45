// Short calls, in few steps: one rank speaks for each group, and one for each host.
#include <bit>

#include "collectives/algorithms/composed/leader_tree.hpp"

namespace ringrun::detail::algorithms {
namespace {

constexpr int kLeadersChannel = 0;  // the trees of these calls use none between hosts

// The parts of a call with a root, whose tree spans all hosts.
struct RootedCall {
  explicit RootedCall(const Participant& self)
      : levels(self), composer(self), tree(composer, levels, levels.everyone(), self.root) {}

  Levels levels;
  Composer composer;
  LeaderTree tree;
};

// The parts of a call in which each host has a tree, and their leaders exchange.
struct RootlessCall {
  explicit RootlessCall(const Participant& self)
      : levels(self),
        composer(self),
        tree(composer, levels, levels.own_host(), leader_of_host_at(0)) {}

  int leader_of_host_at(int offset) const {
    return levels.rank_at(levels.hosts()[levels.host_at(offset)].first);
  }
  // Where the blocks of the hosts at `offsets` lie, among all blocks counted from this host's.
  Range rotated_blocks(Range offsets) const {
    const int ranks = levels.everyone().size();
    const auto start = [&](int offset) {
      if (offset == levels.host_count()) return ranks;
      return (levels.hosts()[levels.host_at(offset)].first - levels.own_host().first + ranks) %
             ranks;
    };
    return {start(offsets.first), start(offsets.end)};
  }

  Levels levels;
  Composer composer;
  LeaderTree tree;
};

Bundle blocks_by_level(const Levels& levels, Place buffer) {
  return bundle_of(buffer, levels.ranks_in(levels.everyone()));
}

Bundle rotated(Bundle bundle, int new_first) {
  std::rotate(bundle.begin(), bundle.begin() + new_first, bundle.end());
  return bundle;
}

// Bruck's all-gather: each round doubles the hosts whose blocks a leader has.
Bundle all_gather_among_leaders(RootlessCall& call, Bundle known, const Bundle& blocks) {
  const int hosts = call.levels.host_count();
  const int first = call.levels.own_host().first;
  const Bundle sizes = rotated(blocks, first);
  for (int distance = 1; distance < hosts; distance *= 2) {
    const int count = std::min(distance, hosts - distance);
    call.composer.send(slice(known, call.rotated_blocks({0, count})),
                       call.leader_of_host_at(-distance), kLeadersChannel);
    append(known,
           call.composer.received(call.leader_of_host_at(distance), kLeadersChannel,
                                  slice(sizes, call.rotated_blocks({distance, distance + count}))));
  }
  return rotated(std::move(known), static_cast<int>(blocks.size()) - first);
}

// The same rounds backwards. Returns the reduced blocks of this host.
Bundle reduce_scatter_among_leaders(RootlessCall& call, const Bundle& blocks) {
  const int hosts = call.levels.host_count();
  Bundle partial = rotated(blocks, call.levels.own_host().first);
  for (int distance = int(std::bit_floor(unsigned(hosts - 1))); distance >= 1; distance /= 2) {
    const int count = std::min(distance, hosts - distance);
    call.composer.send(slice(partial, call.rotated_blocks({distance, distance + count})),
                       call.leader_of_host_at(distance), kLeadersChannel);
    const Bundle kept = slice(partial, call.rotated_blocks({0, count}));
    const Bundle shares[] = {
        kept, call.composer.received(call.leader_of_host_at(-distance), kLeadersChannel, kept)};
    std::ranges::copy(call.composer.reduced(shares), partial.begin());
  }
  return slice(partial, call.rotated_blocks({0, 1}));
}

}  // namespace

RankSchedule hierarchical_tree_broadcast(const Participant& self) {
  RootedCall call(self);
  call.tree.spread_down({{output()}});
  return call.composer.finish();
}

RankSchedule hierarchical_tree_reduce(const Participant& self) {
  RootedCall call(self);
  const std::vector<Bundle> shares = call.tree.reduce_up({{input()}});
  if (call.tree.is_top()) call.composer.reduce(shares, {{output()}});
  return call.composer.finish();
}

RankSchedule hierarchical_tree_gather(const Participant& self) {
  RootedCall call(self);
  const Bundle blocks = blocks_by_level(call.levels, Place::output);
  const Bundle gathered = call.tree.gather_up({{input(), self.rank}}, blocks);
  if (call.tree.is_top()) call.composer.copy(gathered, blocks);
  return call.composer.finish();
}

RankSchedule hierarchical_tree_scatter(const Participant& self) {
  RootedCall call(self);
  const Bundle blocks = blocks_by_level(call.levels, Place::input);
  call.composer.copy(call.tree.scatter_down(blocks, blocks), {{output(), self.rank}});
  return call.composer.finish();
}

RankSchedule hierarchical_doubling_barrier(const Participant& self) {
  RootlessCall call(self);
  call.tree.reduce_up({});
  for (int distance = 1; call.tree.is_top() && distance < call.levels.host_count(); distance *= 2) {
    call.composer.send({}, call.leader_of_host_at(distance), kLeadersChannel);
    call.composer.receive(call.leader_of_host_at(-distance), kLeadersChannel, {});
  }
  call.tree.spread_down({});
  return call.composer.finish();
}

RankSchedule hierarchical_doubling_all_reduce(const Participant& self) {
  RootlessCall call(self);
  const std::vector<Bundle> shares = call.tree.reduce_up({{input()}});
  if (call.tree.is_top()) {
    const bool is_alone = shares.size() == 1;
    if (!is_alone) call.composer.reduce(shares, {{output()}});
    Team leaders{{}, call.levels.own_host_index(), kLeadersChannel};
    for (const Range host : call.levels.hosts())
      leaders.members.push_back(call.levels.rank_at(host.first));
    if (is_alone || leaders.size() > 1) {
      append_doubling_all_reduce(call.composer.lane(), leaders,
                                 is_alone ? Place::input : Place::output);
    }
  }
  call.tree.spread_down({{output()}});
  return call.composer.finish();
}

RankSchedule hierarchical_doubling_all_gather(const Participant& self) {
  RootlessCall call(self);
  const Bundle blocks = blocks_by_level(call.levels, Place::output);
  Bundle known = call.tree.gather_up({{input(), self.rank}}, blocks);
  if (call.tree.is_top()) known = all_gather_among_leaders(call, std::move(known), blocks);
  call.composer.copy(call.tree.complete_down(known, blocks), blocks);
  return call.composer.finish();
}

RankSchedule hierarchical_doubling_reduce_scatter(const Participant& self) {
  RootlessCall call(self);
  const Bundle blocks = blocks_by_level(call.levels, Place::input);
  const std::vector<Bundle> shares = call.tree.reduce_up(blocks);
  Bundle dealt;
  if (call.tree.is_top()) dealt = reduce_scatter_among_leaders(call, call.composer.reduced(shares));
  call.composer.copy(call.tree.scatter_down(dealt, blocks), {{output(), self.rank}});
  return call.composer.finish();
}

}  // namespace ringrun::detail::algorithms
