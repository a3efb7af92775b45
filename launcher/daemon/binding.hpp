#pragma once

#include <string>
#include <vector>

#include "collectives/locality.hpp"
#include "launcher/hosts/rankfile.hpp"

namespace ringrun::detail {

// The parts of a host that a rank can be bound to.
enum class Binding { none, core, numa, socket, l3cache, hwthread };

struct BindingPolicy {
  Binding unit = Binding::none;
  int cores_per_rank = 0;  // 0: not given. With Binding::hwthread it counts hardware threads
  // The ranks are dealt round these parts, and each takes its units within its part.
  Binding domain = Binding::none;
  int ranks_per_domain = 0;    // 0: as many as there are
  bool fills_domains = false;  // neighbouring ranks share a domain, in place of being dealt round
  int expected_domains = 0;    // 0: the number of ranks does not depend on it
  CoreRanges allowed_cores;    // empty: all
  bool is_reported = false;
};

using CpuList = std::vector<int>;

struct BindingPlan {
  std::vector<CpuList> cpus;  // for each of the host's ranks; empty for one that is not bound
  std::vector<Locality> localities;  // for each rank that is bound, by the same index
  std::string warning;               // continues "host h2 (ranks 2-3) "
};

// Uses only the CPUs that this process may use. `rank_cores` is empty, or a rankfile's choice for
// each of the host's ranks.
BindingPlan plan_binding(const BindingPolicy& policy, int local_ranks,
                         const std::vector<CoreRanges>& rank_cores);

// How many of these parts this process may use.
int count_parts(Binding part);

}  // namespace ringrun::detail
