// The hosts of a Slurm allocation, read from its variables.
#pragma once

#include <string_view>
#include <vector>

#include "launcher/hosts/host.hpp"

namespace ringrun::detail {

// `nodes` is like "n[08-10,15],gpu1" and `counts` like "2(x4),1". No counts give one slot each.
std::vector<Host> parse_slurm_hosts(std::string_view nodes, std::string_view counts);

// Empty outside an allocation.
std::vector<Host> slurm_allocation();

}  // namespace ringrun::detail
