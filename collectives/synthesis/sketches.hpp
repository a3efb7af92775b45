// A sketch says in a few stages how a chunk spreads: in which dimension, and to how many ranks of
// each group. It counts ranks and does not name them, so it stands for all its isomorphic trees.
#pragma once

#include <optional>

#include "collectives/synthesis/forest.hpp"

namespace ringrun::detail::synthesis {

// A tree for each sketch from `root`, except those that are no lighter and no shallower than
// another. May be empty: a few stages do not span a torus.
std::vector<Tree> search_sketches(const Demand& demand, int root, Budget& budget);

// Takes `chunks` trees for each root from its pool so that the busiest link has least to do, which
// shares the traffic between dimensions as their rates do.
std::optional<Forest> mix_sketches(const Demand& demand,
                                   const std::vector<std::vector<Tree>>& pools, int chunks,
                                   Budget& budget);

}  // namespace ringrun::detail::synthesis
