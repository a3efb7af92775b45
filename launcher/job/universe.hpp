// The hosts on which a job may spawn, and how many ranks each has now.
#pragma once

#include <string_view>
#include <vector>

#include "launcher/job/job.hpp"
#include "runtime/control/services/spawn_order.hpp"

namespace ringrun::detail {

class Universe {
 public:
  // `hosts` are those of the first world's placement, which may leave some empty.
  Universe(std::vector<Host> hosts, Oversubscription oversubscription);

  // MPI_UNIVERSE_SIZE: the slots, or the ranks that run if there are more.
  int size(int starting_ranks = 0) const noexcept;
  int number_of_this_host() const;  // or 0

  // Fills free slots in the hosts' order, and then the hosts with the fewest ranks for each slot.
  // Throws if the order cannot be met.
  Placement place(const control::SpawnOrder& order, int askers_host) const;
  void occupy(const Placement& placement);
  void vacate(const Placement& placement);

 private:
  std::vector<int> hosts_named(std::string_view names, int askers_host) const;

  std::vector<Host> hosts_;
  std::vector<int> ranks_on_;  // by host
  std::int64_t slots_ = 0;
  std::int64_t ranks_ = 0;
  bool may_oversubscribe_;
};

}  // namespace ringrun::detail
