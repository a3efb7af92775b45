#include "launcher/daemon/binding.hpp"

#include <dlfcn.h>
#include <hwloc.h>

#include <algorithm>
#include <memory>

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

// The allowed CPUs of each object of a type, leaving out objects that have none of their own.
std::vector<CpuList> cpus_of_each(hwloc_topology_t topology, hwloc_obj_type_t type,
                                  hwloc_const_bitmap_t allowed) {
  const auto next_cpu = RINGRUN_HWLOC(bitmap_next);
  const auto is_set = RINGRUN_HWLOC(bitmap_isset);
  const int depth = RINGRUN_HWLOC(get_type_depth)(topology, type);
  std::vector<CpuList> places;
  for (hwloc_obj_t object = RINGRUN_HWLOC(get_obj_by_depth)(topology, depth, 0); object != nullptr;
       object = object->next_cousin) {
    CpuList cpus;
    for (int cpu = next_cpu(object->cpuset, -1); cpu >= 0; cpu = next_cpu(object->cpuset, cpu)) {
      if (is_set(allowed, cpu) != 0) cpus.push_back(cpu);
    }
    if (!cpus.empty() && std::find(places.begin(), places.end(), cpus) == places.end()) {
      places.push_back(std::move(cpus));
    }
  }
  return places;
}

std::vector<CpuList> binding_places(Binding binding) {
  hwloc_topology_t made = nullptr;
  if (RINGRUN_HWLOC(topology_init)(&made) != 0) throw_system_error("start hwloc");
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> topology(
      made, RINGRUN_HWLOC(topology_destroy));
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> allowed(
      RINGRUN_HWLOC(bitmap_alloc)(), RINGRUN_HWLOC(bitmap_free));
  if (RINGRUN_HWLOC(topology_load)(made) != 0 ||
      RINGRUN_HWLOC(get_cpubind)(made, allowed.get(), HWLOC_CPUBIND_THREAD) != 0) {
    throw_system_error("read the CPU topology", "give --bind none");
  }
  std::vector<CpuList> places = cpus_of_each(
      made, binding == Binding::core ? HWLOC_OBJ_CORE : HWLOC_OBJ_NUMANODE, allowed.get());
  // Some virtual machines describe no cores.
  if (places.empty()) places = cpus_of_each(made, HWLOC_OBJ_PU, allowed.get());
  if (places.empty())
    throw Error(Fault::system, "cannot bind ranks: hwloc sees no usable CPU", "give --bind none");
  return places;
}

#undef RINGRUN_HWLOC

}  // namespace

std::vector<CpuList> plan_binding(Binding binding, int local_ranks) {
  std::vector<CpuList> plan(local_ranks);
  if (binding == Binding::none) return plan;
  const std::vector<CpuList> places = binding_places(binding);
  for (std::size_t rank = 0; rank < plan.size(); ++rank) {
    // Neighbours in a ring share a NUMA node, but never a core while another is free.
    plan[rank] = places[binding == Binding::core ? rank % places.size()
                                                 : rank * places.size() / plan.size()];
  }
  return plan;
}

}  // namespace ringrun::detail
