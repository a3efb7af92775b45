// From a placement to what each host's daemon is told.
#pragma once

#include <vector>

#include "launcher/daemon/protocol.hpp"
#include "launcher/job/job.hpp"

namespace ringrun::detail {

// In the order of their first ranks, so rank 0 is on the first.
std::vector<JobHost> hosts_with_ranks(const Placement& placement);
std::vector<int> host_numbers_of_ranks(const std::vector<JobHost>& hosts, int size);

// With their numbers and first ranks. A job of workers has one.
std::vector<Program> programs_of(const Job& job);

class HostPlans {
 public:
  // Throws if --stdin names no rank of the job.
  HostPlans(const LaunchOptions& options, const Job& job, const std::vector<JobHost>& hosts);

  HostPlan plan_for(int host_number) const;
  int input_rank() const { return common_.input_rank; }

 private:
  const std::vector<JobHost>& hosts_;
  const Placement& placement_;
  const DaemonNames& lost_daemons_;
  std::vector<Program> programs_;
  HostPlan common_;
};

}  // namespace ringrun::detail
