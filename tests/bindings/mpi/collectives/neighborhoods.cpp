// Collectives among neighbors.
#include <array>

#include "fixtures.hpp"

namespace {

// Which rank sends a block, and which of its blocks that is.
struct Origin {
  int rank;
  int block;
};

void exchange(MPI_Comm comm, int destinations, const std::vector<Origin>& origins, int count) {
  const int sources = static_cast<int>(origins.size());
  Ints sent(count * (destinations + 1), rank % 2 == 1);
  for (int block = 0; block <= destinations; ++block)
    sent.fill(block * count, count, value_of(rank, block));
  const std::vector<int> counts(destinations + sources + 1, count);
  std::vector<int> rising;
  std::vector<int> falling;
  std::vector<MPI_Aint> rising_bytes;
  std::vector<MPI_Aint> falling_bytes;
  for (int block = 0; block <= destinations + sources; ++block) {
    rising.push_back(block * count);
    falling.push_back((sources - 1 - block) * count);
    rising_bytes.push_back(MPI_Aint{rising.back()} * sent.extent());
    falling_bytes.push_back(MPI_Aint{falling.back()} * 2 * MPI_Aint{sizeof(int)});
  }
  const auto expect_blocks = [&](bool is_reversed, bool is_gather, auto call) {
    Ints got(count * sources, true);
    call(got);
    for (int block = 0; block < sources; ++block) {
      const int start = (is_reversed ? falling : rising)[block];
      const auto [source, its_block] = origins[block];
      EXPECT(source == MPI_PROC_NULL
                 ? got.holds(start, count, Ints::kUntouched, 0)
                 : got.holds(start, count, value_of(source, is_gather ? 0 : its_block)));
    }
  };
  expect_blocks(false, true, [&](Ints& got) {
    COLLECTIVE(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, sent.data(), count, sent.type(),
               got.data(), count, got.type(), comm);
  });
  expect_blocks(true, true, [&](Ints& got) {
    COLLECTIVE(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, sent.data(), count, sent.type(),
               got.data(), counts.data(), falling.data(), got.type(), comm);
  });
  expect_blocks(false, false, [&](Ints& got) {
    COLLECTIVE(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, sent.data(), count, sent.type(),
               got.data(), count, got.type(), comm);
  });
  expect_blocks(true, false, [&](Ints& got) {
    COLLECTIVE(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, sent.data(), counts.data(),
               rising.data(), sent.type(), got.data(), counts.data(), falling.data(), got.type(),
               comm);
  });
  expect_blocks(true, false, [&](Ints& got) {
    const std::vector<MPI_Datatype> sent_types(counts.size(), sent.type());
    const std::vector<MPI_Datatype> got_types(counts.size(), got.type());
    COLLECTIVE(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, sent.data(), counts.data(),
               rising_bytes.data(), sent_types.data(), got.data(), counts.data(),
               falling_bytes.data(), got_types.data(), comm);
  });
  MPI_Comm_free(&comm);
}

// The second axis has one point, so on a torus a rank is its own neighbor twice.
void on_a_grid(int is_periodic, int count) {
  const std::array lengths{size, 1};
  const std::array periods{is_periodic, is_periodic};
  MPI_Comm grid = MPI_COMM_NULL;
  MPI_Cart_create(world, 2, lengths.data(), periods.data(), 0, &grid);
  const auto unless_off = [&](bool is_edge, int neighbor) {
    return is_edge && is_periodic == 0 ? MPI_PROC_NULL : neighbor;
  };
  exchange(grid, 4,
           {{unless_off(rank == 0, previous_rank()), 1},
            {unless_off(rank == size - 1, next_rank()), 0},
            {unless_off(true, rank), 3},
            {unless_off(true, rank), 2}},
           count);
}

// Two edges lead to the next rank, and one back to the rank itself.
void on_a_graph(int count) {
  const std::array sources{previous_rank(), rank, previous_rank()};
  const std::array destinations{next_rank(), rank, next_rank()};
  MPI_Comm graph = MPI_COMM_NULL;
  MPI_Dist_graph_create_adjacent(world, 3, sources.data(), MPI_UNWEIGHTED, 3, destinations.data(),
                                 MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &graph);
  exchange(graph, 3, {{previous_rank(), 0}, {rank, 1}, {previous_rank(), 2}}, count);
}

}  // namespace

void check_neighborhoods(int count) {
  on_a_grid(0, count);
  on_a_grid(1, count);
  on_a_graph(count);
}
