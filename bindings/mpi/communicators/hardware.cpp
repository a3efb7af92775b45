// Splitting a communicator by the hardware that its ranks are bound to.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <set>

#include "bindings/mpi/communicators/api.hpp"
#include "bindings/mpi/communicators/formation.hpp"
#include "bindings/mpi/communicators/hints.hpp"
#include "runtime/wiring/cpus.hpp"

namespace ringrun::detail::mpi {
namespace {

constexpr std::string_view kResourceKey = "mpi_hw_resource_type";

struct Resource {
  std::string_view name;  // as hwloc has it
  const char* cpu_list;   // the file, in a CPU's folder, that lists those that share it
};

// From the largest to the smallest.
constexpr std::array<Resource, 7> kResources{{
    {"hwloc://Package", "topology/core_siblings_list"},
    {"hwloc://NUMANode", nullptr},
    {"hwloc://L3Cache", "cache/index3/shared_cpu_list"},
    {"hwloc://L2Cache", "cache/index2/shared_cpu_list"},
    {"hwloc://L1Cache", "cache/index0/shared_cpu_list"},
    {"hwloc://Core", "topology/thread_siblings_list"},
    {"hwloc://PU", ""},
}};

// A number that the CPUs of one such resource share, or MPI_UNDEFINED.
int instance_of(const Resource& resource, int cpu) {
  const std::filesystem::path folder = fmt::format("/sys/devices/system/cpu/cpu{}", cpu);
  if (resource.cpu_list == nullptr) {
    std::error_code unreadable;
    for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
      const std::string name = entry.path().filename();
      if (name.starts_with("node")) return std::stoi(name.substr(4));
    }
    return MPI_UNDEFINED;
  }
  if (*resource.cpu_list == '\0') return cpu;
  int lowest_cpu = 0;
  return std::ifstream(folder / resource.cpu_list) >> lowest_cpu ? lowest_cpu : MPI_UNDEFINED;
}

// MPI_UNDEFINED unless this process is bound within one.
int own_instance_of(const Resource& resource) {
  const CpuSet cpus = allowed_cpus();
  std::set<int> instances;
  for (std::size_t cpu = 0; cpu < cpus.size() && instances.size() < 2; ++cpu) {
    if (cpus[cpu]) instances.insert(instance_of(resource, static_cast<int>(cpu)));
  }
  return instances.size() == 1 ? *instances.begin() : MPI_UNDEFINED;
}

Ref<Comm> split_by_host(const Comm& parent, bool takes_part, int key) {
  const int host = ringrun_host_index(parent.native, ringrun_rank(parent.native));
  return split_comm(parent, takes_part ? host : MPI_UNDEFINED, key);
}

Ref<Comm> split_guided(const Comm& parent, const Hints& hints, int key) {
  const std::string* type = hints.find(kResourceKey);
  const std::string* set = hints.find("mpi_pset_name");
  if (type == nullptr) {
    const bool is_self = set != nullptr && *set == "mpi://SELF";
    const bool is_world = set != nullptr && *set == "mpi://WORLD";
    return split_comm(parent, is_self ? parent.rank : is_world ? 0 : MPI_UNDEFINED, key);
  }
  if (*type == "mpi_shared_memory" || *type == "hwloc://Machine") {
    return split_by_host(parent, true, key);
  }
  const auto resource = std::ranges::find(kResources, *type, &Resource::name);
  const int instance = resource != kResources.end() ? own_instance_of(*resource) : MPI_UNDEFINED;
  // Ranks that give different types make the same calls all the same.
  const Ref<Comm> host = split_by_host(parent, instance != MPI_UNDEFINED, key);
  return host ? split_comm(*host, instance, 0) : host;
}

// Goes down the levels, and stops at the first that divides the communicator.
Ref<Comm> split_unguided(const Comm& parent, int key) {
  Ref<Comm> part = split_by_host(parent, true, key);
  std::string_view level = "mpi_shared_memory";
  for (const Resource& resource : kResources) {
    if (part->size < parent.size) break;
    const int instance = own_instance_of(resource);
    int is_bound = instance != MPI_UNDEFINED;
    check(ringrun_all_reduce(part->native, &is_bound, &is_bound, 1, RINGRUN_I32, RINGRUN_MAX,
                             nullptr));
    if (is_bound == 0) continue;
    part = split_comm(*part, instance, 0);
    level = resource.name;
    if (!part) return part;
  }
  if (part->size == parent.size) return {};
  part->hints.set(kResourceKey, level);
  return part;
}

}  // namespace

void api::Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info,
                          MPI_Comm& newcomm) {
  const Comm& parent = comm_of(comm);
  Ref<Comm> part;
  switch (split_type) {
    case MPI_UNDEFINED:
    case MPI_COMM_TYPE_SHARED:
      part = split_by_host(parent, split_type != MPI_UNDEFINED, key);
      break;
    case MPI_COMM_TYPE_HW_GUIDED:
    case MPI_COMM_TYPE_RESOURCE_GUIDED: part = split_guided(parent, hints_of(info), key); break;
    case MPI_COMM_TYPE_HW_UNGUIDED: part = split_unguided(intracomm_of(comm), key); break;
    default:
      fail_value(MPI_ERR_ARG, "the split type", split_type, "must be an MPI_COMM_TYPE_ constant");
  }
  if (part) apply_hints(*part, info);
  publish_comm(part, parent, newcomm);
}

void api::Get_hw_resource_info(MPI_Info& hw_info) {
  Hints hints;
  hints.set("hwloc://Machine", "true");
  for (const Resource& resource : kResources) {
    hints.set(resource.name, own_instance_of(resource) != MPI_UNDEFINED ? "true" : "false");
  }
  publish_info(std::move(hints), hw_info);
}

}  // namespace ringrun::detail::mpi
