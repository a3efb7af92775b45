// Splitting a communicator by the hardware that its ranks are bound to.
#include <algorithm>
#include <array>

#include "base/names.hpp"
#include "bindings/mpi/communicators/api.hpp"
#include "bindings/mpi/communicators/formation.hpp"
#include "bindings/mpi/communicators/hints.hpp"
#include "bindings/mpi/communicators/splitting.hpp"
#include "bindings/mpi/core/api.hpp"
#include "runtime/wiring/locality.hpp"

namespace ringrun::detail::mpi {
namespace {

constexpr const char* kResourceKey = "mpi_hw_resource_type";
constexpr std::string_view kHwlocPrefix = "hwloc://";
constexpr std::int64_t kNoColor = MPI_UNDEFINED;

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

// A number that the CPUs of one such resource share. MPI_UNDEFINED unless this process is bound
// within one.
int own_instance_of(const Resource& resource) {
  const CpuSet cpus = allowed_cpus();
  if (resource.cpu_list == nullptr) return enclosing_numa_node(cpus).value_or(MPI_UNDEFINED);
  if (*resource.cpu_list != '\0')
    return enclosing_part(cpus, resource.cpu_list).value_or(MPI_UNDEFINED);
  return cpus.count() == 1 ? lowest_cpu(cpus) : MPI_UNDEFINED;
}

// By hwloc's name in lower case and without its prefix, or by one that other libraries take.
const Resource* find_resource(std::string type) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kOtherNames{
      {{"socket", "package"}, {"numa", "numanode"}, {"hwthread", "pu"}, {"l1dcache", "l1cache"}}};
  for (const auto& [other, own] : kOtherNames) {
    if (type == other) type = own;
  }
  const auto found = std::ranges::find_if(kResources, [&type](const Resource& resource) {
    return lower_case(resource.name.substr(kHwlocPrefix.size())) == type;
  });
  return found != kResources.end() ? &*found : nullptr;
}

// A color for one instance of a resource on this rank's host.
std::int64_t color_on_host(const Comm& parent, int instance = 0) {
  const std::int64_t host = ringrun_host_index(parent.native, ringrun_rank(parent.native));
  return instance == MPI_UNDEFINED ? kNoColor : host << 32 | instance;
}

std::int64_t guided_color(const Comm& parent, const Hints& hints, bool takes_process_sets) {
  if (const std::string* given = hints.find(kResourceKey)) {
    std::string type = lower_case(*given);
    if (type.starts_with(kHwlocPrefix)) type.erase(0, kHwlocPrefix.size());
    if (type == "mpi_shared_memory" || type == "machine") return color_on_host(parent);
    const Resource* resource = find_resource(type);
    return resource != nullptr ? color_on_host(parent, own_instance_of(*resource)) : kNoColor;
  }
  const std::string* set = takes_process_sets ? hints.find("mpi_pset_name") : nullptr;
  const std::string name = set != nullptr ? lower_case(*set) : "";
  if (name == "mpi://self") return ringrun_rank(parent.native);
  return name == "mpi://world" ? 0 : kNoColor;
}

// Goes down the levels, and stops at the first that divides the communicator.
Ref<Comm> split_unguided(const Comm& parent, int key, MPI_Info info) {
  Ref<Comm> part = split_comm(parent, color_on_host(parent), key);
  std::string level = "mpi_shared_memory";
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
  if (info != MPI_INFO_NULL && info != MPI_INFO_ENV)
    api::Info_set(info, kResourceKey, level.c_str());
  return part;
}

}  // namespace

void api::Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info,
                          MPI_Comm& newcomm) {
  newcomm = MPI_COMM_NULL;
  const Comm& parent = comm_of(comm);
  const Hints& hints = hints_of(info);
  Ref<Comm> part;
  switch (split_type) {
    case MPI_UNDEFINED: part = split_comm(parent, kNoColor, key); break;
    case MPI_COMM_TYPE_SHARED: part = split_comm(parent, color_on_host(parent), key); break;
    case MPI_COMM_TYPE_HW_GUIDED:
    case MPI_COMM_TYPE_RESOURCE_GUIDED:
      part = split_comm(
          parent, guided_color(parent, hints, split_type == MPI_COMM_TYPE_RESOURCE_GUIDED), key);
      break;
    case MPI_COMM_TYPE_HW_UNGUIDED: part = split_unguided(intracomm_of(comm), key, info); break;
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
