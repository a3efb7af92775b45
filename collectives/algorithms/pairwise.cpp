// Algorithms in which every byte goes straight to the rank that needs it.
#include <algorithm>
#include <utility>

#include "collectives/algorithms/generators.hpp"

namespace ringrun::detail::algorithms {
namespace {

// Enough exchanges at once to hide latency, and few enough not to flood a receiver.
constexpr int kExchangesAtOnce = 8;

// In round k a rank meets the rank whose number adds up with its own to k, so both directions of a
// pair fall in one round, and a block leaves before the one that replaces it arrives.
template <typename Send, typename Receive>
void exchange_with_all(const Role& role, Send send, Receive receive) {
  for (int first = 0; first < role.ranks(); first += kExchangesAtOnce) {
    std::vector<int> partners;
    for (int round = first; round < std::min(first + kExchangesAtOnce, role.ranks()); ++round) {
      const int partner = role.wrap(round - role.rank);
      if (partner != role.rank) partners.push_back(partner);
    }
    std::ranges::for_each(partners, send);
    std::ranges::for_each(partners, receive);
  }
}

// Reduces one chunk of the first `count` ranks in a single pass. The others' shares are in scratch.
Step reduce_in_rank_order(const Role& role, int count, int own_chunk, Operand sink) {
  Step step{{}, {sink}};
  for (int rank = 0; rank < count; ++rank) {
    step.sources.push_back(rank == role.rank ? input(own_chunk) : scratch(rank));
  }
  return step;
}

Lane ordered_slices(const Role& role, Operand result) {
  Lane lane;
  exchange_with_all(
      role,
      [&](int peer) {
        lane.push_back({{input(peer)}, {link(peer)}});
      },
      [&](int peer) { lane.push_back(sized_like(role.rank, {link(peer)}, {scratch(peer)})); });
  lane.push_back(reduce_in_rank_order(role, role.ranks(), role.rank, result));
  return lane;
}

}  // namespace

RankSchedule pairwise_all_gather(const Role& role) {
  Lane lane;
  exchange_with_all(
      role,
      [&](int peer) {
        lane.push_back({{input()}, {link(peer)}});
      },
      [&](int peer) {
        lane.push_back({{link(peer)}, {output(peer)}});
      });
  lane.push_back({{input()}, {output(role.rank)}});
  return {.lanes = {lane}};
}

RankSchedule pairwise_all_to_all(const Role& role) {
  Lane lane;
  exchange_with_all(
      role,
      [&](int peer) {
        lane.push_back({{input(peer)}, {link(peer)}});
      },
      [&](int peer) {
        lane.push_back({{link(peer)}, {output(peer)}});
      });
  lane.push_back({{input(role.rank)}, {output(role.rank)}});
  return {.lanes = {lane}};
}

RankSchedule pairwise_reduce_scatter(const Role& role) {
  Lane lane;
  Operand partial = input(role.rank);
  exchange_with_all(
      role,
      [&](int peer) {
        lane.push_back({{input(peer)}, {link(peer)}});
      },
      [&](int peer) {
        lane.push_back({{std::exchange(partial, output()), link(peer)}, {output()}});
      });
  if (role.ranks() == 1) lane.push_back({{partial}, {output()}});
  return {.lanes = {lane}};
}

RankSchedule linear_gather(const Role& role) {
  if (role.rank != role.root) return {.lanes = {{{{input()}, {link(role.root)}}}}};
  Lane lane{{{input()}, {output(role.root)}}};
  for (int ahead = 1; ahead < role.ranks(); ++ahead) {
    const int peer = role.wrap(role.root + ahead);
    lane.push_back({{link(peer)}, {output(peer)}});
  }
  return {.lanes = {lane}};
}

RankSchedule linear_scatter(const Role& role) {
  if (role.rank != role.root) return {.lanes = {{{{link(role.root)}, {output()}}}}};
  Lane lane;
  for (int ahead = 1; ahead < role.ranks(); ++ahead) {
    const int peer = role.wrap(role.root + ahead);
    lane.push_back({{input(peer)}, {link(peer)}});
  }
  lane.push_back({{input(role.root)}, {output()}});
  return {.lanes = {lane}};
}

RankSchedule ordered_reduce_scatter(const Role& role) {
  return {.scratch_chunks = role.ranks(), .lanes = {ordered_slices(role, output())}};
}

RankSchedule ordered_all_reduce(const Role& role) {
  Lane lane = ordered_slices(role, output(role.rank));
  exchange_with_all(
      role,
      [&](int peer) {
        lane.push_back({{output(role.rank)}, {link(peer)}});
      },
      [&](int peer) {
        lane.push_back({{link(peer)}, {output(peer)}});
      });
  return {.chunks_per_block = role.ranks(), .scratch_chunks = role.ranks(), .lanes = {lane}};
}

RankSchedule ordered_reduce(const Role& role) {
  if (role.rank != role.root) return linear_gather(role);
  Lane lane;
  for (int peer = 0; peer < role.ranks(); ++peer) {
    if (peer != role.root) lane.push_back(sized_like(0, {link(peer)}, {scratch(peer)}));
  }
  lane.push_back(reduce_in_rank_order(role, role.ranks(), 0, output()));
  return {.scratch_chunks = role.ranks(), .lanes = {lane}};
}

RankSchedule ordered_scan(const Role& role) {
  Lane lane;
  for (int peer = role.rank + 1; peer < role.ranks(); ++peer) {
    lane.push_back({{input()}, {link(peer)}});
  }
  for (int peer = 0; peer < role.rank; ++peer) {
    lane.push_back(sized_like(0, {link(peer)}, {scratch(peer)}));
  }
  const int count = role.rank + (role.collective == Collective::scan ? 1 : 0);
  if (count > 0) lane.push_back(reduce_in_rank_order(role, count, 0, output()));
  return {.scratch_chunks = role.rank, .lanes = {lane}};
}

}  // namespace ringrun::detail::algorithms
