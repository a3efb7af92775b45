// How a collective access is divided. The file is cut into windows, which are dealt to the
// aggregators in turn. A round handles consecutive windows, one for each aggregator.
#pragma once

#include <span>
#include <vector>

#include "bindings/mpi/core/comm.hpp"
#include "bindings/mpi/io/byte_range.hpp"
#include "bindings/mpi/io/tuning.hpp"

namespace ringrun::detail::mpi::io {

// The ranks in the order in which they become aggregators: each host's first, then each host's
// second, and so on.
struct Placement {
  explicit Placement(const Comm& comm);

  GroupShape shape;
  std::vector<int> ranks;
};

class Windows {
 public:
  Windows() = default;
  // For an access that spans `hull` on all ranks together.
  Windows(const Placement& placement, const Tuning& tuning, ByteRange hull);

  MPI_Count bytes_each() const { return bytes_; }
  ByteRange around(MPI_Offset offset) const {
    const MPI_Offset first = offset / bytes_ * bytes_;
    return {first, first + bytes_};
  }
  int aggregator_at(MPI_Offset offset) const {
    return aggregators_[offset / bytes_ % aggregators_.size()];
  }
  // Of the round that starts with the window around `offset`.
  MPI_Offset round_end(MPI_Offset offset) const {
    return std::min(around(offset).first + std::ssize(aggregators_) * bytes_, kPastAllOffsets);
  }

 private:
  std::span<const int> aggregators_;
  MPI_Count bytes_ = 1;
};

}  // namespace ringrun::detail::mpi::io
