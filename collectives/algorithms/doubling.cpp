// Algorithms in which the distance between partners doubles, for a logarithmic number of steps.
#include <bit>

#include "collectives/algorithms/generators.hpp"

namespace ringrun::detail::algorithms {
namespace {

// Runs `exchange` among a power-of-two subset of the members. The first few members pair up with a
// neighbour, which keeps rank order: the odd one acts for both, and sends back the result.
template <typename Exchange>
void on_power_of_two(Lane& lane, const Team& team, Place source, int chunks, Exchange exchange) {
  const int size = static_cast<int>(std::bit_floor(team.members.size()));
  const int pairs = team.size() - size;
  const bool paired = team.position < 2 * pairs;
  const Operand neighbour = link(paired ? team.members[team.position ^ 1] : 0, team.channel);
  if (paired && team.position % 2 == 0) {
    lane.push_back({{{source}}, {neighbour}, chunks});
    lane.push_back({{neighbour}, {output()}, chunks});
    return;
  }
  Team core{{}, paired ? team.position / 2 : team.position - pairs, team.channel};
  for (int index = 0; index < size; ++index) {
    core.members.push_back(team.members[index < pairs ? 2 * index + 1 : index + pairs]);
  }
  if (paired) lane.push_back({{neighbour, {source}}, {output()}, chunks});
  if (size == 1) lane.push_back({{{source}}, {output()}, chunks});
  exchange(core, paired ? Place::output : source);
  if (paired) lane.push_back({{output()}, {neighbour}, chunks});
}

Operand partner_at(const Team& team, int distance) {
  return link(team.members[team.position ^ distance], team.channel);
}

}  // namespace

void append_doubling_all_reduce(Lane& lane, const Team& team, Place source) {
  on_power_of_two(lane, team, source, 1, [&lane](const Team& core, Place partial) {
    for (int distance = 1; distance < core.size(); distance *= 2, partial = Place::output) {
      const Operand partner = partner_at(core, distance);
      lane.push_back({{{partial}}, {partner}});
      lane.push_back({{{partial}, partner}, {output()}});
      if ((core.position & distance) != 0)
        std::swap(lane.back().sources[0], lane.back().sources[1]);
    }
  });
}

RankSchedule doubling_all_reduce(const Participant& self) {
  Lane lane;
  append_doubling_all_reduce(lane, team_in_rank_order(self), Place::input);
  return {.lanes = {lane}};
}

// Each step gives away half of what is left to reduce, and the steps are then undone in reverse.
// Near neighbours go first, since the first exchange is the largest.
RankSchedule halving_doubling_all_reduce(const Participant& self) {
  const int chunks = static_cast<int>(std::bit_floor(self.host_of_rank.size()));
  Lane lane;
  const auto exchange = [&](const Team& core, Place partial) {
    int kept = 0;
    for (int distance = 1; distance < chunks; distance *= 2, partial = Place::output) {
      const int half = chunks / distance / 2;
      if ((core.position & distance) != 0) kept += half;
      const Operand partner = partner_at(core, distance);
      lane.push_back({{{partial, kept ^ half}}, {partner}, half});
      lane.push_back({{{partial, kept}, partner}, {output(kept)}, half});
    }
    for (int distance = chunks / 2; distance >= 1; distance /= 2) {
      const int half = chunks / distance / 2;
      const Operand partner = partner_at(core, distance);
      lane.push_back({{output(kept)}, {partner}, half});
      lane.push_back({{partner}, {output(kept ^ half)}, half});
      kept &= ~half;
    }
  };
  on_power_of_two(lane, team_in_host_order(self), Place::input, chunks, exchange);
  return {.chunks_per_block = chunks, .lanes = {lane}};
}

// After the step at distance d, `window` is the reduction of the 2d ranks that end with this one.
RankSchedule doubling_scan(const Participant& self) {
  const bool inclusive = self.collective == Collective::scan;
  const Operand window = inclusive ? output() : scratch(0);
  const Operand earlier = scratch(1);
  Lane lane{{{input()}, {window}}};
  for (int distance = 1; distance < self.ranks(); distance *= 2) {
    if (self.rank + distance < self.ranks()) {
      lane.push_back(sized_like(0, {window}, {link(self.rank + distance)}));
    }
    if (self.rank < distance) continue;
    lane.push_back(sized_like(0, {link(self.rank - distance)}, {earlier}));
    lane.push_back(sized_like(0, {earlier, window}, {window}));
    if (inclusive) continue;
    lane.push_back({{earlier}, {output()}});
    if (distance > 1) lane.back().sources.push_back(output());
  }
  return {.scratch_chunks = 2, .lanes = {lane}};
}

RankSchedule dissemination_barrier(const Participant& self) {
  Lane lane;
  for (int distance = 1; distance < self.ranks(); distance *= 2) {
    lane.push_back({{}, {link(self.wrap(self.rank + distance))}, 0});
    lane.push_back({{link(self.wrap(self.rank - distance))}, {}, 0});
  }
  return {.lanes = {lane}};
}

}  // namespace ringrun::detail::algorithms
