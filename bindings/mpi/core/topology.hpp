// The virtual topology of a communicator. Ranks always keep their order.
#pragma once

#include <vector>

namespace ringrun::detail::mpi {

struct Dimension {
  int length;
  bool periodic;
};

struct Topology {
  int kind = 0;  // MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH

  // This rank's neighbors, in the order of a neighborhood collective's blocks.
  std::vector<int> sources;
  std::vector<int> destinations;

  std::vector<Dimension> grid;  // its last dimension is the fastest

  // A whole graph, as MPI_Graph_create takes it.
  std::vector<int> edge_ends;
  std::vector<int> edges;

  bool is_weighted = false;
  std::vector<int> source_weights;
  std::vector<int> destination_weights;
};

}  // namespace ringrun::detail::mpi
