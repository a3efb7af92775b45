// What rounds of simultaneous flows say about which hosts share a switch.
//
// A flow that fell short of its rate almost surely crossed a full link. One that did not says less:
// it may have crossed a link that had room, or have won more than its share.
#pragma once

#include <map>
#include <vector>

#include "launcher/modes/doctor/rounds.hpp"

namespace ringrun::detail::doctor {

// The number of each host's group. Groups count from 0, in the order of their first hosts.
using Grouping = std::vector<int>;

std::vector<std::vector<int>> members_of(const Grouping& grouping);

class Evidence {
 public:
  static constexpr int kSlowWeight = 24;  // against the two ends of a slow flow

  explicit Evidence(int hosts) : ties_(hosts) {}

  // `loaded` is set if the round was to fill the links between these groups.
  void add(const Round& round, const std::vector<bool>& is_slow, const Grouping* loaded);

  // The grouping with the most weight within its groups that a local search finds, from `guess`
  // and from scratch. Hosts that nothing sets apart are in one group.
  Grouping best_grouping(const Grouping& guess) const;

  // For each host, how much more weight ties it to its own group than to any other.
  std::vector<int> margins(const Grouping& grouping) const;
  // The pairs of groups that so little sets apart that they may be one.
  std::vector<Pair> doubtful_borders(const Grouping& grouping) const;
  // For each host and group, the flows between the two so far.
  std::vector<std::vector<int>> flows_by_group(const Grouping& grouping) const;
  int flows_between(int host, int other) const;
  // Whether flows between groups were slow and those within them were not, beyond what noise or a
  // few weak hosts would cause.
  bool bears_out(const Grouping& grouping) const;

 private:
  struct Tie {
    int weight = 0;
    int flows = 0;
    int slow_flows = 0;
  };

  bool move_to_best_group(const std::vector<int>& hosts, bool joins_strangers,
                          Grouping& grouping) const;
  Grouping improve(Grouping grouping) const;
  double score(const Grouping& grouping) const;

  std::vector<std::map<int, Tie>> ties_;  // of each host, by the other end
};

}  // namespace ringrun::detail::doctor
