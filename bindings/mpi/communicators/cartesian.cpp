// Cartesian topologies.
#include <algorithm>

#include "bindings/mpi/communicators/api.hpp"
#include "bindings/mpi/communicators/formation.hpp"
#include "bindings/mpi/communicators/splitting.hpp"

namespace ringrun::detail::mpi {
namespace {

using Grid = std::vector<Dimension>;

const Grid& grid_of(const Comm& comm) {
  if (comm.topology == nullptr || comm.topology->kind != MPI_CART) {
    fail(MPI_ERR_TOPOLOGY, "the communicator has no Cartesian topology");
  }
  return comm.topology->grid;
}

std::vector<int> coordinates_of(const Grid& grid, int rank) {
  std::vector<int> coordinates(grid.size());
  for (std::size_t axis = grid.size(); axis-- > 0;) {
    coordinates[axis] = rank % grid[axis].length;
    rank /= grid[axis].length;
  }
  return coordinates;
}

void store_coordinates(const Grid& grid, int rank, int capacity, int* result) {
  if (capacity < std::ssize(grid)) {
    fail_value(MPI_ERR_ARG, "maxdims", capacity, "the grid has more dimensions");
  }
  std::ranges::copy(coordinates_of(grid, rank), result);
}

// MPI_PROC_NULL for a point off the grid.
int rank_at(const Grid& grid, const std::vector<MPI_Count>& coordinates) {
  MPI_Count rank = 0;
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    const auto [length, periodic] = grid[axis];
    const MPI_Count wrapped = (coordinates[axis] % length + length) % length;
    if (wrapped != coordinates[axis] && !periodic) return MPI_PROC_NULL;
    rank = rank * length + wrapped;
  }
  return static_cast<int>(rank);
}

int shifted_rank(const Grid& grid, int rank, std::size_t axis, MPI_Count distance) {
  const std::vector<int> own = coordinates_of(grid, rank);
  std::vector<MPI_Count> point(own.begin(), own.end());
  point[axis] += distance;
  return rank_at(grid, point);
}

struct CheckedGrid {
  Grid grid;
  MPI_Count points = 1;
};

CheckedGrid checked_grid(const Comm& comm, int ndims, const int* dims, const int* periods) {
  if (ndims < 0) fail_value(MPI_ERR_DIMS, "ndims", ndims, "must not be negative");
  CheckedGrid checked;
  for (int axis = 0; axis < ndims; ++axis) {
    if (dims[axis] < 1) fail_value(MPI_ERR_DIMS, "a dimension", dims[axis], "must be positive");
    checked.points *= dims[axis];
    if (checked.points > comm.size) {
      fail(MPI_ERR_ARG, "the grid has more points than the communicator has ranks");
    }
    checked.grid.push_back({dims[axis], periods[axis] != 0});
  }
  return checked;
}

void publish_grid(const Comm& parent, int color, Grid grid, MPI_Comm& result) {
  std::uint64_t digest = 0;
  int points = 1;
  for (const auto [length, periodic] : grid) {
    digest = mix(mix(digest, length), periodic);
    points *= length;
  }
  const Ref<Comm> made = split_comm(parent, color, 0, digest);
  if (made) {
    if (made->size != points) fail(MPI_ERR_NOT_SAME, "the ranks gave grids of different sizes");
    std::vector<int> neighbors;
    for (std::size_t axis = 0; axis < grid.size(); ++axis) {
      for (const int side : {-1, 1})
        neighbors.push_back(shifted_rank(grid, made->rank, axis, side));
    }
    made->topology =
        std::make_shared<Topology>(Topology{MPI_CART, neighbors, neighbors, std::move(grid)});
  }
  publish_comm(made, parent, result);
}

}  // namespace

void api::Cart_create(MPI_Comm comm, int ndims, const int* dims, const int* periods,
                      int /*reorder*/, MPI_Comm& newcomm) {
  newcomm = MPI_COMM_NULL;
  const Comm& parent = intracomm_of(comm);
  auto [grid, points] = checked_grid(parent, ndims, dims, periods);
  publish_grid(parent, parent.rank < points ? 0 : MPI_UNDEFINED, std::move(grid), newcomm);
}

void api::Cart_map(MPI_Comm comm, int ndims, const int* dims, const int* periods, int& newrank) {
  const Comm& parent = intracomm_of(comm);
  newrank =
      parent.rank < checked_grid(parent, ndims, dims, periods).points ? parent.rank : MPI_UNDEFINED;
}

void api::Cart_sub(MPI_Comm comm, const int* remain_dims, MPI_Comm& newcomm) {
  newcomm = MPI_COMM_NULL;
  const Comm& parent = comm_of(comm);
  const Grid& grid = grid_of(parent);
  const std::vector<int> coordinates = coordinates_of(grid, parent.rank);
  Grid kept;
  int color = 0;
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    if (CountArray(remain_dims)[axis] != 0) {
      kept.push_back(grid[axis]);
    } else {
      color = color * grid[axis].length + coordinates[axis];
    }
  }
  publish_grid(parent, color, std::move(kept), newcomm);
}

void api::Cartdim_get(MPI_Comm comm, int& ndims) { ndims = std::ssize(grid_of(comm_of(comm))); }

void api::Cart_get(MPI_Comm comm, int maxdims, int* dims, int* periods, int* coords) {
  const Grid& grid = grid_of(comm_of(comm));
  store_coordinates(grid, comm_of(comm).rank, maxdims, coords);
  std::ranges::transform(grid, dims, &Dimension::length);
  std::ranges::transform(grid, periods, &Dimension::periodic);
}

void api::Cart_coords(MPI_Comm comm, int rank, int maxdims, int* coords) {
  const Comm& owner = comm_of(comm);
  store_coordinates(grid_of(owner), checked_rank(owner, rank, "the rank"), maxdims, coords);
}

void api::Cart_rank(MPI_Comm comm, const int* coords, int& rank) {
  const Grid& grid = grid_of(comm_of(comm));
  required_array(coords, std::ssize(grid), "the argument coords");
  const int found = rank_at(grid, {coords, coords + grid.size()});
  if (found == MPI_PROC_NULL) {
    fail(MPI_ERR_ARG, "a coordinate is outside a dimension that is not periodic");
  }
  rank = found;
}

void api::Cart_shift(MPI_Comm handle, int direction, int disp, int& rank_source, int& rank_dest) {
  const Comm& comm = comm_of(handle);
  const Grid& grid = grid_of(comm);
  if (direction < 0 || direction >= std::ssize(grid)) {
    fail_value(MPI_ERR_ARG, "the direction", direction, "the grid has no such dimension");
  }
  rank_source = shifted_rank(grid, comm.rank, direction, -MPI_Count{disp});
  rank_dest = shifted_rank(grid, comm.rank, direction, disp);
}

}  // namespace ringrun::detail::mpi
