// Times that no schedule can beat, however it routes and cuts its data.
#pragma once

#include "collectives/call.hpp"
#include "collectives/synthesis/symmetry.hpp"

namespace ringrun::detail::synthesis {

// The greater of a bound from the links' rates and the latency between the farthest ranks.
// `orbits` are those of any group of the topology's symmetries.
double lower_bound_us(const Topology& topology, const Orbits& orbits, Collective collective,
                      int root, double block_bytes);

}  // namespace ringrun::detail::synthesis
