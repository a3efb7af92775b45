// The memory that is attached to a dynamic window.
#pragma once

#include <map>
#include <set>

#include "bindings/mpi/rma/runs.hpp"

namespace ringrun::detail::mpi::rma {

class AttachedMemory {
 public:
  void attach(MPI_Count address, MPI_Count bytes);
  void detach(MPI_Count address);
  bool holds(const Runs& runs) const;

 private:
  bool holds(ByteRange range) const;

  std::map<MPI_Count, MPI_Count> ends_;  // by first byte
  std::multiset<MPI_Count> empty_regions_;
};

}  // namespace ringrun::detail::mpi::rma
