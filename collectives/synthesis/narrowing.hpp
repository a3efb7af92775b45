// Trades hops for peers. A rank needs lanes for each of its peers, and GPU executors have few.
#pragma once

#include "collectives/synthesis/forest.hpp"

namespace ringrun::detail::synthesis {

// The forest with the same loads, in which ranks take their chunks from peers that they have
// already, where that costs at most `extra_hops` in all. The demand is not a personalized one.
Forest with_fewer_peers(const Demand& demand, Forest forest, int extra_hops);

}  // namespace ringrun::detail::synthesis
