#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/net/interfaces.hpp"
#include "base/text.hpp"
#include "launcher/hosts/hostfile.hpp"
#include "launcher/hosts/slurm.hpp"
#include "launcher/job/job.hpp"

namespace ringrun::detail {
namespace {

std::vector<Host> named_hosts(const LaunchOptions& options) {
  if (!options.hostfile.empty() && !options.host_list.empty()) {
    throw Error(Fault::invalid_argument, "--hostfile and --hosts were both given", "keep one");
  }
  Hostfile file =
      options.hostfile.empty()
          ? parse_host_list(options.host_list)
          : parse_hostfile(read_file(options.hostfile, kMostHostfileBytes), options.hostfile);
  for (const std::string& warning : file.warnings) log_warning(warning);
  return std::move(file.hosts);
}

Host this_host() {
  cpu_set_t allowed;
  const bool known = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  return {.name = this_host_name(), .slots = known ? CPU_COUNT(&allowed) : CPU_SETSIZE};
}

std::int64_t sum_over(const std::vector<Host>& hosts, int Host::*field) {
  std::int64_t sum = 0;
  for (const Host& host : hosts) sum += host.*field;
  return sum;
}

// Places ranks until there are `size`, or until every host has `limit` of them. Each round gives a
// host as many ranks as it has slots, or one with Spread::by_host.
void assign_ranks(Placement& placement, std::vector<int>& taken, int size, Spread spread,
                  int Host::*limit) {
  std::vector<int> open(placement.hosts.size());
  std::iota(open.begin(), open.end(), 0);
  while (placement.size() < size && !open.empty()) {
    for (const int index : open) {
      const Host& host = placement.hosts[index];
      const int count = std::min({spread == Spread::by_slot ? host.slots : 1,
                                  host.*limit - taken[index], size - placement.size()});
      placement.host_of_rank.insert(placement.host_of_rank.end(), count, index);
      taken[index] += count;
    }
    std::erase_if(open, [&](int index) { return taken[index] >= placement.hosts[index].*limit; });
  }
}

}  // namespace

std::vector<Host> find_hosts(const LaunchOptions& options) {
  const bool named = !options.hostfile.empty() || !options.host_list.empty();
  std::vector<Host> hosts = named ? named_hosts(options) : slurm_allocation();
  if (hosts.empty()) hosts.push_back(this_host());
  if (options.ranks_per_host) {
    for (Host& host : hosts) host.slots = std::min(*options.ranks_per_host, host.max_slots);
  }
  return hosts;
}

Placement place_ranks(const LaunchOptions& options) {
  Placement placement{find_hosts(options), {}};
  const std::int64_t slots = sum_over(placement.hosts, &Host::slots);
  const std::int64_t wanted = options.ranks ? *options.ranks : slots;
  const std::int64_t most =
      std::min<std::int64_t>(sum_over(placement.hosts, &Host::max_slots), kMostRanks);
  if (wanted > most) {
    throw Error(Fault::invalid_argument,
                fmt::format("{} ranks are more than the limit of {}", wanted, most),
                most < kMostRanks ? "lower -np, or raise max_slots in the hostfile" : "lower -np");
  }
  if (wanted > slots) {
    log_notice(fmt::format("{} ranks are more than the {} {}, so placement wraps round", wanted,
                           slots, slots == 1 ? "slot" : "slots"));
  }
  std::vector<int> taken(placement.hosts.size());
  assign_ranks(placement, taken, static_cast<int>(wanted), options.spread, &Host::slots);
  assign_ranks(placement, taken, static_cast<int>(wanted), options.spread, &Host::max_slots);
  return placement;
}

Placement one_rank_per_host(std::vector<Host> hosts) {
  std::vector<int> host_of_rank(hosts.size());
  std::iota(host_of_rank.begin(), host_of_rank.end(), 0);
  return {std::move(hosts), std::move(host_of_rank)};
}

}  // namespace ringrun::detail
