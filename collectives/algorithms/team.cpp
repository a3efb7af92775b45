#include <algorithm>
#include <numeric>

#include "collectives/algorithms/generators.hpp"

namespace ringrun::detail::algorithms {

Team team_in_rank_order(const Participant& self) {
  Team team{std::vector<int>(self.ranks()), self.rank};
  std::iota(team.members.begin(), team.members.end(), 0);
  return team;
}

Team team_in_host_order(const Participant& self, int first_rank) {
  Team team = team_in_rank_order(self);
  auto& members = team.members;
  std::rotate(members.begin(), members.begin() + first_rank, members.end());
  const auto hosts_from_first = [&](int rank) {
    return self.wrap(self.host_of_rank[rank] - self.host_of_rank[first_rank]);
  };
  std::ranges::stable_sort(members, {}, hosts_from_first);
  team.position = static_cast<int>(std::ranges::find(members, self.rank) - members.begin());
  return team;
}

}  // namespace ringrun::detail::algorithms
