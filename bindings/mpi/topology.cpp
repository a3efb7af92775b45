// Cartesian topologies. Ranks keep their order, and fill the grid with its last dimension fastest.
#include <algorithm>
#include <span>

#include "bindings/mpi/comm.hpp"

namespace ringrun::detail::mpi {
namespace {

using Grid = std::vector<Dimension>;

const Grid& grid_of(const Comm& comm) {
  if (!comm.grid) fail(MPI_ERR_TOPOLOGY, "the communicator has no Cartesian topology");
  return *comm.grid;
}

template <typename Number>
std::span<Number> array_of(Number* values, std::size_t count) {
  return {count > 0 ? &required(values, "an array of dimensions") : values, count};
}

std::size_t checked_dimensions(int count) {
  if (count < 0)
    fail_value(MPI_ERR_DIMS, "the number of dimensions", count, "must not be negative");
  return count;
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
  std::ranges::copy(coordinates_of(grid, rank), array_of(result, grid.size()).begin());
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

// Finds the falling sequence of factors whose first and last are closest.
class Factoring {
 public:
  Factoring(int product, std::size_t count) : current_(count, 1) {
    for (int divisor = 1; divisor <= product / divisor; ++divisor) {
      if (product % divisor != 0) continue;
      divisors_.push_back(divisor);
      if (divisor != product / divisor) divisors_.push_back(product / divisor);
    }
    std::ranges::sort(divisors_);
    search(0, product, product);
  }

  const std::vector<int>& best() const { return best_; }

 private:
  static int spread(const std::vector<int>& factors) { return factors.front() - factors.back(); }

  void search(std::size_t axis, int rest, int largest) {
    if (rest == 1) {
      if (best_.empty() || spread(current_) < spread(best_)) best_ = current_;
      return;
    }
    if (axis == current_.size()) return;
    for (const int factor : divisors_) {
      if (factor > largest) break;
      if (factor == 1 || rest % factor != 0) continue;
      current_[axis] = factor;
      search(axis + 1, rest / factor, factor);
    }
    current_[axis] = 1;
  }

  std::vector<int> divisors_;
  std::vector<int> current_;
  std::vector<int> best_;
};

void fill_dimensions(int ranks, std::span<int> lengths) {
  if (ranks < 1) fail_value(MPI_ERR_ARG, "the number of ranks", ranks, "must be positive");
  int rest = ranks;
  for (const int length : lengths) {
    if (length < 0 || (length > 0 && rest % length != 0)) {
      fail_value(MPI_ERR_DIMS, "a dimension", length, "must divide the number of ranks");
    }
    rest /= std::max(length, 1);
  }
  const std::size_t open = std::ranges::count(lengths, 0);
  if (open == 0) {
    if (rest != 1) fail(MPI_ERR_DIMS, "the dimensions do not multiply to the number of ranks");
    return;
  }
  const Factoring factoring(rest, open);
  auto factor = factoring.best().begin();
  for (int& length : lengths) {
    if (length == 0) length = *factor++;
  }
}

}  // namespace

RINGRUN_MPI(Dims_create)(int nnodes, int ndims, int dims[]) {
  return guard(__func__,
               [&] { fill_dimensions(nnodes, array_of(dims, checked_dimensions(ndims))); });
}

RINGRUN_MPI(Cart_create)
(MPI_Comm comm, int ndims, const int dims[], const int periods[], int /*reorder*/,
 MPI_Comm* newcomm) {
  return guard(__func__, comm, [&] {
    Comm& parent = comm_of(comm);
    Grid grid;
    MPI_Count points = 1;
    for (const int length : array_of(dims, checked_dimensions(ndims))) {
      if (length < 1) fail_value(MPI_ERR_DIMS, "a dimension", length, "must be positive");
      points *= length;
      if (points > parent.size) {
        fail(MPI_ERR_ARG, "the grid has more points than the communicator has ranks");
      }
      grid.push_back({length, CountArray(periods)[grid.size()] != 0});
    }
    const int color = parent.rank < points ? 0 : MPI_UNDEFINED;
    if (Comm* made = split_comm(parent, color, parent.rank, newcomm)) made->grid = std::move(grid);
  });
}

RINGRUN_MPI(Cart_sub)(MPI_Comm comm, const int remain_dims[], MPI_Comm* newcomm) {
  return guard(__func__, comm, [&] {
    Comm& parent = comm_of(comm);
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
    split_comm(parent, color, parent.rank, newcomm)->grid = std::move(kept);
  });
}

RINGRUN_MPI(Topo_test)(MPI_Comm comm, int* status) {
  return guard(__func__, comm,
               [&] { required(status) = comm_of(comm).grid ? int{MPI_CART} : int{MPI_UNDEFINED}; });
}

RINGRUN_MPI(Cartdim_get)(MPI_Comm comm, int* ndims) {
  return guard(__func__, comm, [&] { store_count(ndims, std::ssize(grid_of(comm_of(comm)))); });
}

RINGRUN_MPI(Cart_get)(MPI_Comm comm, int maxdims, int dims[], int periods[], int coords[]) {
  return guard(__func__, comm, [&] {
    const Grid& grid = grid_of(comm_of(comm));
    store_coordinates(grid, comm_of(comm).rank, maxdims, coords);
    std::ranges::transform(grid, array_of(dims, grid.size()).begin(), &Dimension::length);
    std::ranges::transform(grid, array_of(periods, grid.size()).begin(), &Dimension::periodic);
  });
}

RINGRUN_MPI(Cart_coords)(MPI_Comm comm, int rank, int maxdims, int coords[]) {
  return guard(__func__, comm, [&] {
    const Comm& owner = comm_of(comm);
    store_coordinates(grid_of(owner), checked_rank(owner, rank, "the rank"), maxdims, coords);
  });
}

RINGRUN_MPI(Cart_rank)(MPI_Comm comm, const int coords[], int* rank) {
  return guard(__func__, comm, [&] {
    const Grid& grid = grid_of(comm_of(comm));
    const auto given = array_of(coords, grid.size());
    const int found = rank_at(grid, {given.begin(), given.end()});
    if (found == MPI_PROC_NULL) {
      fail(MPI_ERR_ARG, "a coordinate is outside a dimension that is not periodic");
    }
    required(rank) = found;
  });
}

RINGRUN_MPI(Cart_shift)(MPI_Comm comm, int direction, int disp, int* rank_source, int* rank_dest) {
  return guard(__func__, comm, [&] {
    const Grid& grid = grid_of(comm_of(comm));
    if (direction < 0 || direction >= std::ssize(grid)) {
      fail_value(MPI_ERR_ARG, "the direction", direction, "the grid has no such dimension");
    }
    const std::vector<int> own = coordinates_of(grid, comm_of(comm).rank);
    std::vector<MPI_Count> point(own.begin(), own.end());
    point[direction] = MPI_Count{own[direction]} - disp;
    required(rank_source) = rank_at(grid, point);
    point[direction] = MPI_Count{own[direction]} + disp;
    required(rank_dest) = rank_at(grid, point);
  });
}

}  // namespace ringrun::detail::mpi
