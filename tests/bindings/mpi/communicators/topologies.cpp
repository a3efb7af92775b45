#include <cstring>

#include "checks.hpp"

namespace {

// The reference tries every falling triple.
void three_dimensions_are_as_close_as_can_be() {
  for (int points = 1 + rank; points <= 400; points += size) {
    int least_spread = points;
    for (int last = 1; last * last * last <= points; ++last) {
      for (int middle = last; last * middle * middle <= points; ++middle) {
        const int first = points / (last * middle);
        if (first * middle * last == points && first - last < least_spread)
          least_spread = first - last;
      }
    }
    int lengths[3] = {};
    MPI_Dims_create(points, 3, lengths);
    EXPECT(lengths[0] >= lengths[1] && lengths[1] >= lengths[2]);
    EXPECT(lengths[0] * lengths[1] * lengths[2] == points);
    EXPECT(lengths[0] - lengths[2] == least_spread);
  }
  int tied[3] = {};
  MPI_Dims_create(5040, 3, tied);
  EXPECT(tied[0] == 21 && tied[1] == 16 && tied[2] == 15);
  int many[12] = {};
  MPI_Dims_create(2095133040, 12, many);  // the int with the most divisors
  EXPECT(many[0] == 19 && many[11] == 3);
}

void a_grid_without_dimensions_has_one_rank() {
  const int none = 0;
  MPI_Comm line;
  MPI_Comm point;
  MPI_Cart_create(world, 1, &size, &none, 1, &line);
  MPI_Cart_sub(line, &none, &point);
  int dimensions = -1;
  MPI_Cartdim_get(point, &dimensions);
  EXPECT(dimensions == 0 && size_of(point) == 1);
  MPI_Comm_free(&point);
  MPI_Comm_set_errhandler(line, MPI_ERRORS_RETURN);
  const int too_long = size + 1;
  point = line;
  EXPECT(MPI_Cart_create(line, 1, &too_long, &none, 0, &point) != MPI_SUCCESS);
  EXPECT(point == MPI_COMM_NULL);
  MPI_Comm_free(&line);
}

void a_graph_leaves_out_the_ranks_beyond_it() {
  const int index[] = {2, 3};
  const int edges[] = {1, 0, 0};
  MPI_Comm graph;
  MPI_Graph_create(world, 2, index, edges, 0, &graph);
  EXPECT((graph != MPI_COMM_NULL) == (rank < 2));
  if (rank >= 2) return;
  int count = 0;
  int neighbors[2] = {-1, -1};
  MPI_Graph_neighbors_count(graph, 1, &count);
  MPI_Graph_neighbors(graph, 0, 2, neighbors);
  EXPECT(count == 1 && std::memcmp(neighbors, edges, sizeof neighbors) == 0);
  expect_works(graph, 1);
  MPI_Comm_free(&graph);
}

// Each rank declares the edge from the next rank to the one after that.
void an_edge_reaches_both_of_its_ends() {
  const int tail = next_rank();
  const int head = (rank + 2) % size;
  const int degree = 1;
  const int weight = 10 + tail;
  MPI_Comm graph;
  MPI_Dist_graph_create(world, 1, &tail, &degree, &head, &weight, MPI_INFO_NULL, 0, &graph);
  int in = 0;
  int out = 0;
  int is_weighted = 0;
  MPI_Dist_graph_neighbors_count(graph, &in, &out, &is_weighted);
  EXPECT(in == 1 && out == 1 && is_weighted == 1);
  int in_weight = 0;
  int out_weight = 0;
  MPI_Dist_graph_neighbors(graph, 1, &in, &in_weight, 1, &out, &out_weight);
  EXPECT(in == previous_rank() && in_weight == 10 + in);
  EXPECT(out == next_rank() && out_weight == 10 + rank);
  MPI_Comm_free(&graph);
}

// On all ranks but the first, the barrier is still under way when the exchange begins.
void an_exchange_keeps_its_place_behind_a_collective() {
  const int periodic = 1;
  MPI_Comm ring;
  MPI_Cart_create(world, 1, &size, &periodic, 0, &ring);
  int neighbors[2] = {-1, -1};
  MPI_Request requests[2];
  for (int peer = 1; rank == 0 && peer < size; ++peer)
    MPI_Recv(nullptr, 0, MPI_INT, peer, 0, world, MPI_STATUS_IGNORE);
  MPI_Ibarrier(ring, &requests[0]);
  if (rank == 0) MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_Ineighbor_allgather(&rank, 1, MPI_INT, neighbors, 1, MPI_INT, ring, &requests[1]);
  if (rank != 0) MPI_Send(nullptr, 0, MPI_INT, 0, 0, world);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  EXPECT(neighbors[0] == previous_rank() && neighbors[1] == next_rank());
  expect_works(ring, 1);
  MPI_Comm_free(&ring);
}

}  // namespace

void check_topologies() {
  three_dimensions_are_as_close_as_can_be();
  a_grid_without_dimensions_has_one_rank();
  a_graph_leaves_out_the_ranks_beyond_it();
  an_edge_reaches_both_of_its_ends();
  an_exchange_keeps_its_place_behind_a_collective();
}
