#include "launcher/job/job.hpp"

#include "transport/base/error.hpp"

namespace ringrun::detail {

std::vector<Host> find_hosts(const LaunchOptions&) {
  throw Error(Fault::unsupported, "this build cannot start jobs");
}

Placement place_ranks(const LaunchOptions& options) {
  return one_rank_per_host(find_hosts(options));
}

Placement one_rank_per_host(std::vector<Host> hosts) {
  Placement placement{std::move(hosts), {}};
  while (placement.host_of_rank.size() < placement.hosts.size()) {
    placement.host_of_rank.push_back(placement.size());
  }
  return placement;
}

JobResult run_job(const LaunchOptions&, const Job&) {
  throw Error(Fault::unsupported, "this build cannot start jobs");
}

}  // namespace ringrun::detail
