// The union of the blocks that ranks access in one aggregator's window.
#pragma once

#include <span>
#include <vector>

#include "bindings/mpi/io/byte_range.hpp"

namespace ringrun::detail::mpi::io {

// It marks cells in a bitmap, so the blocks need no sorting and may overlap.
class Coverage {
 public:
  // Returns the union in ascending order, valid until the next call. Gaps of less than
  // `least_cell_bytes`, a power of two, count as covered, and so may parts of longer ones.
  std::span<const Runs> unite(std::span<const Runs> blocks, MPI_Count least_cell_bytes);

 private:
  void mark(ByteRange range);
  // The first cell from `cell` on whose mark is `is_marked`, or the number of cells.
  std::size_t find(std::size_t cell, bool is_marked) const;
  void append(ByteRange range);

  MPI_Offset origin_bytes_ = 0;
  int cell_shift_ = 0;
  std::vector<std::uint64_t> marks_;
  std::vector<Runs> union_;
};

}  // namespace ringrun::detail::mpi::io
