// Places in a file.
#pragma once

#include "bindings/mpi/datatypes/cursor.hpp"

namespace ringrun::detail::mpi::io {

enum class Direction { read, write };

// No access reaches this far, so sums of offsets cannot overflow.
inline constexpr MPI_Offset kPastAllOffsets = MPI_Offset{1} << 62;

struct ByteRange {
  MPI_Offset first = 0;
  MPI_Offset end = 0;

  MPI_Count bytes() const { return end - first; }
  bool is_empty() const { return end == first; }
};

inline ByteRange block_of(const Runs& runs, MPI_Count index) {
  const MPI_Offset first = runs.offset_bytes + index * runs.stride_bytes;
  return {first, first + runs.bytes};
}

// From the first byte to the last, for a stride that is not negative.
inline ByteRange hull_of(const Runs& runs) {
  return {runs.offset_bytes, block_of(runs, runs.repeats - 1).end};
}

}  // namespace ringrun::detail::mpi::io
