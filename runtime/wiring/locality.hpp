// Where a rank sits in its host. No rank loads hwloc, which reads files for every CPU of the host.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "collectives/locality.hpp"
#include "runtime/wiring/cpus.hpp"

namespace ringrun::detail {

int lowest_cpu(const CpuSet& cpus);

// The lowest CPU of the one part of the host that holds all of `cpus`, if there is such a part.
// `cpu_list` is the file, in a CPU's folder of sysfs, that lists the CPUs which share that part.
std::optional<int> enclosing_part(const CpuSet& cpus, std::string_view cpu_list,
                                  const std::string& root = "");
std::optional<int> enclosing_numa_node(const CpuSet& cpus, const std::string& root = "");

// What the daemon said when it bound this rank. Without that, as under srun, the kernel is asked.
Locality find_locality(const CpuSet& cpus, const std::string& root = "");

}  // namespace ringrun::detail
