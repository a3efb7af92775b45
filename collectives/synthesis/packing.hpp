// Tree packing, which needs no symmetry but uses what there is. Links have prices that rise steeply
// with their load, and each tree in turn is removed and grown again along the cheapest arcs.
#pragma once

#include "collectives/synthesis/forest.hpp"

namespace ringrun::detail::synthesis {

enum class Packing {
  shortest,  // every rank is reached in the fewest sends
  shallow,   // depth weighs as much as load
  balanced,  // load first
};

// The arc visits that pack_trees takes from the budget.
std::int64_t packing_cost(const Demand& demand, int chunks);

Forest pack_trees(const Demand& demand, int chunks, Packing style, Budget& budget);

}  // namespace ringrun::detail::synthesis
