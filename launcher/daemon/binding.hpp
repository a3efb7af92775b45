#pragma once

#include <vector>

namespace ringrun::detail {

enum class Binding { none, core, numa };

using CpuList = std::vector<int>;

// The CPUs for each of a host's ranks, from those that this process may use. Without binding every
// list is empty.
std::vector<CpuList> plan_binding(Binding binding, int local_ranks);

}  // namespace ringrun::detail
