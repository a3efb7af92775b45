// The symmetries of a topology, whatever its ranks' numbering.
#pragma once

#include "collectives/synthesis/coloured_graph.hpp"
#include "collectives/synthesis/topology.hpp"

namespace ringrun::detail::synthesis {

// Numbered from 0, in the order of their first members.
struct Orbits {
  std::vector<int> of_rank;
  std::vector<int> of_link;
};

// Symmetries that form a group in which only the identity fixes a rank. The images of a tree under
// such a group have distinct roots, and load all links of an orbit exactly alike; under the whole
// group of symmetries neither holds.
struct Replication {
  std::vector<Permutation> elements;  // of the ranks; the identity first
  Orbits orbits;
};

struct Symmetry {
  double log10_order = 0;
  Orbits orbits;
  Replication replication;  // as large as a bounded search finds
};

Symmetry find_symmetry(const Topology& topology);
Replication no_replication(const Topology& topology);

}  // namespace ringrun::detail::synthesis
