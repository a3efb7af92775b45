#pragma once

#include <functional>
#include <vector>

namespace ringrun::detail::doctor {

struct Pair {
  int from = 0;
  int to = 0;
  bool operator==(const Pair&) const = default;
};

// No host is in two pairs of one round.
using Round = std::vector<Pair>;

// Covers the wanted directions in at most 2 * hosts rounds. If there are at most 2 * (hosts - 1),
// each gets a round to itself, so that no other traffic disturbs it.
std::vector<Round> plan_rounds(int hosts, const std::function<bool(Pair)>& wanted);

}  // namespace ringrun::detail::doctor
