// Finds the tree of shared links above the hosts, and the rate of each. It decides what to load and
// what the results mean, and leaves the measuring to its caller.
#pragma once

#include <functional>
#include <vector>

#include "launcher/modes/doctor/facts.hpp"
#include "launcher/modes/doctor/group_search.hpp"

namespace ringrun::detail::doctor {

struct Flow {
  int from = 0;
  int to = 0;
  double bits_per_second = 0;  // its sender keeps to this
};

// Runs the flows at once, and returns the rate that each reached. No host sends on two.
using RunFlows = std::function<std::vector<double>(const std::vector<Flow>& flows)>;

// What the paths say about the hosts that all reach each other, which it numbers from 0.
struct LoadPlan {
  HostList hosts;  // their numbers in the examination
  std::vector<HostRates> rates;
  std::vector<HostList> orders;  // see find_groups()
  int streams = 1;               // that a host needs to fill its link
};

LoadPlan plan_load(const Examination& examination);

// Empty if no load finds a narrow link. Hosts have the plan's numbers.
std::vector<Uplink> find_uplinks(const LoadPlan& plan, const RunFlows& run_flows);

}  // namespace ringrun::detail::doctor
