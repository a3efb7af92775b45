#include "launcher/daemon/binding.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <hwloc.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <set>

#include "base/error.hpp"

namespace ringrun::detail {
namespace {

static_assert(HWLOC_API_VERSION >> 16 == 2, "ringrun needs the headers of hwloc 2");

// Loaded on first use, since hwloc and its libraries take longer to load than a job takes to start.
void* hwloc_symbol(const char* name) {
  static void* const library = ::dlopen(RINGRUN_HWLOC_SONAME, RTLD_NOW | RTLD_LOCAL);
  void* symbol = library != nullptr ? ::dlsym(library, name) : nullptr;
  if (symbol == nullptr) {
    throw Error(Fault::system, "cannot load " RINGRUN_HWLOC_SONAME ", which binding needs",
                "install hwloc, or give --bind none");
  }
  return symbol;
}

#define RINGRUN_HWLOC(name) reinterpret_cast<decltype(&hwloc_##name)>(hwloc_symbol("hwloc_" #name))

hwloc_obj_type_t hwloc_type_of(Binding part) {
  switch (part) {
    case Binding::core: return HWLOC_OBJ_CORE;
    case Binding::numa: return HWLOC_OBJ_NUMANODE;
    case Binding::socket: return HWLOC_OBJ_PACKAGE;
    case Binding::l3cache: return HWLOC_OBJ_L3CACHE;
    case Binding::hwthread: return HWLOC_OBJ_PU;
    case Binding::none: break;
  }
  return HWLOC_OBJ_MACHINE;
}

// The parts of this host, as far as this process may use them.
class CpuTopology {
 public:
  CpuTopology() {
    hwloc_topology_t made = nullptr;
    if (RINGRUN_HWLOC(topology_init)(&made) != 0) throw_system_error("start hwloc");
    topology_.reset(made);
    const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> allowed(
        RINGRUN_HWLOC(bitmap_alloc)(), RINGRUN_HWLOC(bitmap_free));
    if (RINGRUN_HWLOC(topology_load)(made) != 0 ||
        RINGRUN_HWLOC(get_cpubind)(made, allowed.get(), HWLOC_CPUBIND_THREAD) != 0) {
      throw_system_error("read the CPU topology", "give --bind none");
    }
    allowed_ = cpus_in(allowed.get());
  }

  void restrict_to(CpuList cpus) { allowed_ = std::move(cpus); }

  // The CPUs of each such part, leaving out parts that have none of their own. Never empty.
  std::vector<CpuList> parts(Binding part) const {
    std::vector<CpuList> found = cpus_of_each(hwloc_type_of(part));
    // Some virtual machines describe no cores, sockets or caches.
    if (found.empty())
      found = cpus_of_each(part == Binding::core ? HWLOC_OBJ_PU : HWLOC_OBJ_MACHINE);
    if (found.empty()) {
      throw Error(Fault::system, "cannot bind ranks: hwloc sees no usable CPU", "give --bind none");
    }
    return found;
  }

 private:
  static CpuList cpus_in(hwloc_const_bitmap_t set) {
    const auto next_cpu = RINGRUN_HWLOC(bitmap_next);
    CpuList cpus;
    for (int cpu = next_cpu(set, -1); cpu >= 0; cpu = next_cpu(set, cpu)) cpus.push_back(cpu);
    return cpus;
  }

  std::vector<CpuList> cpus_of_each(hwloc_obj_type_t type) const {
    const int depth = RINGRUN_HWLOC(get_type_depth)(topology_.get(), type);
    std::vector<CpuList> found;
    for (hwloc_obj_t object = RINGRUN_HWLOC(get_obj_by_depth)(topology_.get(), depth, 0);
         object != nullptr; object = object->next_cousin) {
      CpuList cpus;
      std::ranges::set_intersection(cpus_in(object->cpuset), allowed_, std::back_inserter(cpus));
      if (!cpus.empty() && std::ranges::count(found, cpus) == 0) found.push_back(std::move(cpus));
    }
    return found;
  }

  std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> topology_{
      nullptr, RINGRUN_HWLOC(topology_destroy)};
  CpuList allowed_;
};

#undef RINGRUN_HWLOC

std::vector<CpuList> overlapping(std::vector<CpuList> units, const CpuList& domain) {
  std::erase_if(units, [&domain](const CpuList& unit) {
    return std::ranges::find_first_of(unit, domain) == unit.end();
  });
  return units;
}

// `count` units from `first` on, wrapping round.
CpuList cpus_of_units(const std::vector<CpuList>& units, std::size_t first, std::size_t count) {
  CpuList cpus;
  for (std::size_t at = first; at < first + std::min(count, units.size()); ++at) {
    const CpuList& unit = units[at % units.size()];
    cpus.insert(cpus.end(), unit.begin(), unit.end());
  }
  std::sort(cpus.begin(), cpus.end());
  return cpus;
}

// Empty if the host lacks one of the cores.
CpuList cpus_of_cores(const std::vector<CpuList>& cores, const std::vector<CpuList>& sockets,
                      const CoreRanges& ranges) {
  std::set<int> cpus;
  for (const CoreRange& range : ranges) {
    if (range.socket >= std::ssize(sockets)) return {};
    const std::vector<CpuList> among =
        range.socket < 0 ? cores : overlapping(cores, sockets[range.socket]);
    if (range.last >= std::ssize(among) && range.last != CoreRange::kLastCore) return {};
    const CpuList part = cpus_of_units(among, range.first, range.last - range.first + 1);
    cpus.insert(part.begin(), part.end());
  }
  return {cpus.begin(), cpus.end()};
}

std::size_t domain_of_rank(const BindingPolicy& policy, std::size_t rank, std::size_t ranks,
                           std::size_t domains) {
  if (!policy.fills_domains) return rank % domains;
  return policy.ranks_per_domain > 0 ? rank / policy.ranks_per_domain % domains
                                     : rank * domains / ranks;
}

void bind_by_policy(const CpuTopology& topology, const BindingPolicy& policy, BindingPlan& plan) {
  const std::vector<CpuList> units = topology.parts(policy.unit);
  const std::size_t ranks = plan.cpus.size();
  const bool by_core = policy.unit == Binding::core || policy.unit == Binding::hwthread;
  if (!by_core && policy.domain == Binding::none) {
    // Neighbours in a ring share a NUMA node or a socket.
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      plan.cpus[rank] = units[rank * units.size() / ranks];
    }
    return;
  }
  std::vector<std::vector<CpuList>> domains;
  for (const CpuList& cpus : topology.parts(policy.domain)) {
    domains.push_back(overlapping(units, cpus));
    if (domains.back().empty()) domains.back().push_back(cpus);  // in no NUMA node or cache
  }
  if (policy.expected_domains > 0 && policy.expected_domains != std::ssize(domains)) {
    plan.warning = fmt::format(
        "has {} of the parts that ppr names, and its ranks were counted for the launcher's {}; "
        "use --ppn for hosts that differ",
        domains.size(), policy.expected_domains);
  }
  const std::size_t width = by_core ? std::max(policy.cores_per_rank, 1) : 1;
  std::vector<std::size_t> taken(domains.size());
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    const std::size_t domain = domain_of_rank(policy, rank, ranks, domains.size());
    plan.cpus[rank] = cpus_of_units(domains[domain], taken[domain], width);
    taken[domain] += width;
    if (by_core && policy.cores_per_rank > 0 && taken[domain] > domains[domain].size()) {
      plan.warning = fmt::format(
          "has too few cores to give each rank {} of its own; lower that, or the ranks per host",
          width);
    }
  }
}

// Leaves out memory that several nodes are equally near to, such as that of a CXL device.
std::vector<CpuList> numa_nodes(const CpuTopology& topology) {
  const std::vector<CpuList> all = topology.parts(Binding::numa);
  std::vector<CpuList> nodes;
  std::ranges::copy_if(all, std::back_inserter(nodes), [&all](const CpuList& node) {
    return std::ranges::none_of(all, [&node](const CpuList& other) {
      return other != node && std::ranges::includes(node, other);
    });
  });
  return nodes;
}

std::vector<Locality> localities_of(const std::vector<CpuList>& bindings,
                                    const CpuTopology& topology) {
  const std::vector<CpuList> nodes = numa_nodes(topology);
  const std::vector<CpuList> caches = topology.parts(Binding::l3cache);
  std::vector<Locality> localities;
  for (const CpuList& cpus : bindings) {
    const auto among = [&cpus](const std::vector<CpuList>& parts) {
      const auto part = std::ranges::find_if(
          parts, [&cpus](const CpuList& each) { return std::ranges::includes(each, cpus); });
      return part == parts.end() ? Locality::kUnbound : std::int16_t(part - parts.begin());
    };
    localities.push_back({among(nodes), among(caches)});
  }
  return localities;
}

}  // namespace

BindingPlan plan_binding(const BindingPolicy& policy, int local_ranks,
                         const std::vector<CoreRanges>& rank_cores) {
  BindingPlan plan{.cpus = std::vector<CpuList>(local_ranks)};
  const bool names_cores = !rank_cores.empty() || !policy.allowed_cores.empty();
  if (policy.unit == Binding::none && !names_cores) return plan;
  CpuTopology topology;
  const std::vector<CpuList> sockets = topology.parts(Binding::socket);
  const std::vector<CpuList> cores =
      topology.parts(policy.unit == Binding::hwthread ? policy.unit : Binding::core);
  const auto cpus_named = [&](const CoreRanges& ranges, std::string_view source) {
    CpuList cpus = cpus_of_cores(cores, sockets, ranges);
    if (cpus.empty()) {
      plan.warning = fmt::format("lacks cores that {} names, so that choice is not used; it has {}",
                                 source, cores.size());
    }
    return cpus;
  };
  if (!policy.allowed_cores.empty()) {
    const CpuList allowed = cpus_named(policy.allowed_cores, "--cpu-set");
    if (!allowed.empty()) topology.restrict_to(allowed);
    plan.cpus.assign(local_ranks, allowed);
  }
  if (policy.unit != Binding::none) bind_by_policy(topology, policy, plan);
  for (std::size_t rank = 0; rank < rank_cores.size(); ++rank) {
    if (rank_cores[rank].empty()) continue;
    CpuList cpus = cpus_named(rank_cores[rank], "the rankfile");
    if (!cpus.empty()) plan.cpus.at(rank) = std::move(cpus);
  }
  plan.localities = localities_of(plan.cpus, topology);
  return plan;
}

int count_parts(Binding part) { return static_cast<int>(CpuTopology().parts(part).size()); }

}  // namespace ringrun::detail
