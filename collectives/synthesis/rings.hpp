// The ring that a schedule is compared with.
#pragma once

#include "collectives/synthesis/forest.hpp"

namespace ringrun::detail::synthesis {

// All ranks in an order in which each can send to the next, with the lightest load on the busiest
// link that a bounded search finds. Empty if it finds none. The quotient has no replication.
std::vector<int> find_ring(const Quotient& quotient);

// For each root, the chain along the ring.
Forest ring_forest(const std::vector<int>& ring, const std::vector<int>& roots);

}  // namespace ringrun::detail::synthesis
