#include "bindings/mpi/rma/attached.hpp"

namespace ringrun::detail::mpi::rma {

void AttachedMemory::attach(MPI_Count address, MPI_Count bytes) {
  if (bytes == 0) {
    empty_regions_.insert(address);
    return;
  }
  const MPI_Count end = checked_sum(address, bytes);
  const auto next = ends_.lower_bound(end);
  if (next != ends_.begin() && std::prev(next)->second > address) {
    fail(MPI_ERR_RMA_ATTACH, "the memory overlaps some that is attached to this window already");
  }
  ends_.emplace_hint(next, address, end);
}

void AttachedMemory::detach(MPI_Count address) {
  if (!empty_regions_.extract(address) && ends_.erase(address) == 0) {
    fail(MPI_ERR_BASE,
         "no memory is attached at this address; give the one that MPI_Win_attach got");
  }
}

// A range may go on into a region that starts where another ends.
bool AttachedMemory::holds(ByteRange range) const {
  auto region = ends_.upper_bound(range.first);
  if (region == ends_.begin()) return false;
  MPI_Count end = std::prev(region)->second;
  for (; end < range.end && region != ends_.end() && region->first == end; ++region) {
    end = region->second;
  }
  return range.end <= end;
}

// The gaps between runs need not be attached.
bool AttachedMemory::holds(const Runs& runs) const {
  if (holds(range_of(runs))) return true;
  for (MPI_Count repeat = 0; repeat < runs.repeats; ++repeat) {
    const MPI_Count first = runs.offset_bytes + repeat * runs.stride_bytes;
    if (!holds(ByteRange{first, first + runs.bytes})) return false;
  }
  return true;
}

}  // namespace ringrun::detail::mpi::rma
