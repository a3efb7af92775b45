// The values of --bind, --map-by and --rank-by, as Open MPI and MPICH spell them.
#pragma once

#include <string_view>

#include "launcher/start/launch_options.hpp"

namespace ringrun::detail {

// Each throws Fault::invalid_argument, naming `what`.
Binding parse_binding(std::string_view text, std::string_view what);

// "node", "socket:PE=4", "ppr:2:numa", ":oversubscribe". Mapping by a part of a host also binds to
// that part, so this must be applied before --bind.
void apply_map_by(LaunchOptions& options, std::string_view text, std::string_view what);

void apply_rank_by(LaunchOptions& options, std::string_view text, std::string_view what);

void set_cores_per_rank(BindingPolicy& binding, std::string_view count, std::string_view what);

}  // namespace ringrun::detail
