#pragma once

#include <functional>
#include <vector>

namespace ringrun::detail::tcpbench {

struct Pair {
  int from = 0;
  int to = 0;
  bool operator==(const Pair&) const = default;
};

// No host is in two pairs of one round.
using Round = std::vector<Pair>;

// Covers the wanted directions in at most 2 * hosts rounds. If they are no more than those of one
// host, each gets a round to itself, and nothing else can disturb it.
std::vector<Round> plan_rounds(int hosts, const std::function<bool(Pair)>& wanted);

}  // namespace ringrun::detail::tcpbench
