// Parts of arrays. Each dimension is a type of its own, whose extent is that of the whole row.
#include <fmt/format.h>

#include <algorithm>

#include "bindings/mpi/datatypes/builder.hpp"
#include "bindings/mpi/datatypes/recipes.hpp"
#include "bindings/mpi/other_abis.h"

namespace ringrun::detail::mpi {
namespace {

// `add_rows(builder, row, axis)` adds what is selected along one axis.
template <typename AddRows>
Ref<Datatype> nest_dimensions(std::span<const MPI_Count> sizes, MPI_Count order, Datatype& element,
                              AddRows add_rows) {
  if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN) {
    fail_value(MPI_ERR_ARG, "the order", order, "must be MPI_ORDER_C or MPI_ORDER_FORTRAN");
  }
  Ref<Datatype> type(element);
  for (std::size_t done = 0; done < sizes.size(); ++done) {
    const std::size_t axis = order == MPI_ORDER_C ? sizes.size() - 1 - done : done;
    if (sizes[axis] < 0) fail_value(MPI_ERR_ARG, "a size", sizes[axis], "must not be negative");
    const MPI_Count extent = checked_product(sizes[axis], type->extent);
    TypeBuilder builder;
    add_rows(builder, *type, axis);
    type = builder.finish();
    set_bounds(*type, 0, extent);
  }
  return type;
}

MPI_Count block_length_of(MPI_Count distribution, MPI_Count argument, MPI_Count size,
                          MPI_Count processes) {
  const MPI_Count even_share = std::max<MPI_Count>(size / processes + (size % processes > 0), 1);
  if (distribution == MPI_DISTRIBUTE_NONE) {
    if (processes == 1) return even_share;
    fail_value(MPI_ERR_ARG, "a size of the process grid", processes,
               "must be 1 with MPI_DISTRIBUTE_NONE");
  }
  if (distribution != MPI_DISTRIBUTE_BLOCK && distribution != MPI_DISTRIBUTE_CYCLIC) {
    fail_value(MPI_ERR_ARG, "a distribution", distribution, "must be an MPI_DISTRIBUTE_ constant");
  }
  const MPI_Count least = distribution == MPI_DISTRIBUTE_BLOCK ? even_share : 1;
  if (argument == MPI_DISTRIBUTE_DFLT_DARG) return least;
  if (argument == MPIX_DISTRIBUTE_DARG_OF_19) argument = MPI_DISTRIBUTE_DFLT_DARG;
  if (argument < least) {
    fail(MPI_ERR_ARG, fmt::format("blocks of {} do not spread {} elements over {} processes",
                                  argument, size, processes));
  }
  return argument;
}

// The process grid is in C's order, whatever the array's is.
std::vector<MPI_Count> grid_coordinates(MPI_Count size, MPI_Count rank,
                                        std::span<const MPI_Count> grid) {
  if (rank < 0 || rank >= size) {
    fail_value(MPI_ERR_RANK, "the rank", rank, "must be from 0 to one less than the size");
  }
  std::vector<MPI_Count> coordinates(grid.size());
  MPI_Count processes = 1;
  for (std::size_t axis = grid.size(); axis-- > 0;) {
    if (grid[axis] < 1) {
      fail_value(MPI_ERR_ARG, "a size of the process grid", grid[axis], "must be positive");
    }
    coordinates[axis] = rank / processes % grid[axis];
    processes = std::min(processes * grid[axis], size + 1);
  }
  if (processes != size) {
    fail_value(MPI_ERR_ARG, "the size", size, "must be the product of the process grid's sizes");
  }
  return coordinates;
}

}  // namespace

Ref<Datatype> construct_subarray(std::span<const MPI_Count> arguments, Datatype& element) {
  const std::size_t dimensions = arguments[0];
  const auto array = [&](int index) {
    return arguments.subspan(1 + index * dimensions, dimensions);
  };
  const auto sizes = array(0);
  const auto subsizes = array(1);
  const auto starts = array(2);
  const auto add_rows = [&](TypeBuilder& builder, Datatype& row, std::size_t axis) {
    if (subsizes[axis] < 0 || starts[axis] < 0 || starts[axis] > sizes[axis] - subsizes[axis]) {
      fail(MPI_ERR_ARG, fmt::format("the subarray leaves the array in dimension {}", axis));
    }
    builder.add(row, {starts[axis] * row.extent, subsizes[axis]});
  };
  return nest_dimensions(sizes, arguments.back(), element, add_rows);
}

Ref<Datatype> construct_darray(std::span<const MPI_Count> arguments, Datatype& element) {
  const std::size_t dimensions = arguments[2];
  const auto array = [&](int index) {
    return arguments.subspan(3 + index * dimensions, dimensions);
  };
  const auto sizes = array(0);
  const auto distributions = array(1);
  const auto block_arguments = array(2);
  const auto grid = array(3);
  const auto coordinates = grid_coordinates(arguments[0], arguments[1], grid);
  // Every distribution deals blocks to the processes in turn. Only the last block may be short.
  const auto add_rows = [&](TypeBuilder& builder, Datatype& row, std::size_t axis) {
    const MPI_Count size = sizes[axis];
    const MPI_Count processes = grid[axis];
    const MPI_Count place = coordinates[axis];
    const MPI_Count length =
        block_length_of(distributions[axis], block_arguments[axis], size, processes);
    const MPI_Count full_blocks = size / length;
    const MPI_Count own_blocks = full_blocks / processes + (place < full_blocks % processes);
    builder.add(row, {own_blocks > 0 ? place * length * row.extent : 0, length, own_blocks,
                      own_blocks > 1 ? processes * length * row.extent : 0});
    if (place == full_blocks % processes) {
      builder.add(row, {full_blocks * length * row.extent, size % length});
    }
  };
  return nest_dimensions(sizes, arguments.back(), element, add_rows);
}

}  // namespace ringrun::detail::mpi
