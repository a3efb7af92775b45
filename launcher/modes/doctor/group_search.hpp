// Chooses rounds of flows that show which hosts sit behind one narrow link.
#pragma once

#include <functional>
#include <vector>

#include "launcher/modes/doctor/rounds.hpp"

namespace ringrun::detail::doctor {

inline constexpr int kLeastHostsToDivide = 4;  // a link with one host on a side is that host's own

using HostList = std::vector<int>;

// Runs the flows at once, and says which fell short of a rate that their ends can reach. No host
// sends on two, and none receives on two.
using TryRound = std::function<std::vector<bool>(const Round& flows)>;

// Divides the hosts 0 to `hosts` - 1 until no load finds a narrow link within a group. Each of the
// `orders` lists all hosts so that those of a rack may well be neighbours; they need not be right.
// It takes some rounds for each group and for each doubling of the hosts.
std::vector<HostList> find_groups(int hosts, const std::vector<HostList>& orders,
                                  const TryRound& try_round);

}  // namespace ringrun::detail::doctor
