// The symmetries of a topology, whatever its ranks' numbering.
#pragma once

#include "collectives/synthesis/coloured_graph.hpp"
#include "collectives/synthesis/topology.hpp"

namespace ringrun::detail::synthesis {

// Numbered from 0, in the order of their first members.
struct Orbits {
  std::vector<int> of_rank;
  std::vector<int> of_link;

  int of_port(int port) const { return 2 * of_link[port / 2] + port % 2; }  // see network.hpp
};

// Symmetries that form a group in which only the identity fixes a rank. The images of a tree under
// such a group have distinct roots, and load all links of an orbit exactly alike; under the whole
// group of symmetries neither holds. The first rank of an orbit is its *leader*.
struct Replication {
  std::vector<Permutation> elements;  // of the ranks; the identity first
  Orbits orbits;
  std::vector<int> leading_element;  // for each rank, the one that takes it to its leader

  const Permutation& to_leader(int rank) const { return elements[leading_element[rank]]; }
  int leader(int rank) const { return to_leader(rank)[rank]; }
};

struct Symmetry {
  double log10_order = 0;
  Orbits orbits;
  Replication replication;  // as large as a bounded search finds
};

Symmetry find_symmetry(const Topology& topology);
Replication no_replication(const Topology& topology);

}  // namespace ringrun::detail::synthesis
