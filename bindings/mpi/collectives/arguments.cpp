#include "bindings/mpi/collectives/arguments.hpp"

#include <fmt/format.h>

namespace ringrun::detail::mpi {

Buffer UncheckedBlocks::checked(int block) const {
  if (layout_ == Layout::repeated) return first_.checked();
  if (layout_ == Layout::consecutive) return first_.checked().block(block);
  if (in_place()) checked_address(first_.origin, 1);
  const MPI_Count count = counts_[block];
  MPI_Datatype type = first_.type;
  MPI_Count unit_bytes = 1;
  if (layout_ == Layout::typed) {
    // Programs leave the type of an empty block null.
    type = count == 0 ? MPI_BYTE : (&required(types_, "the array of datatypes"))[block];
  } else if (count != 0) {
    unit_bytes = type_of(type).extent;
  }
  return buffer_of(displace(first_.origin, checked_product(displacements_[block], unit_bytes)),
                   count, type);
}

std::vector<Buffer> UncheckedBlocks::all_checked(int blocks) const {
  std::vector<Buffer> buffers;
  buffers.reserve(blocks);
  for (int block = 0; block < blocks; ++block) buffers.push_back(checked(block));
  return buffers;
}

std::vector<Buffer> consecutive_blocks(const void* origin, CountArray counts, MPI_Datatype type,
                                       int blocks) {
  std::vector<Buffer> buffers;
  buffers.reserve(blocks);
  MPI_Count total = 0;
  for (int block = 0; block < blocks; ++block) {
    const MPI_Count offset_bytes = checked_product(total, type_of(type).extent);
    buffers.push_back(buffer_of(displace(origin, offset_bytes), counts[block], type));
    total = checked_sum(total, counts[block]);
  }
  return buffers;
}

void fail_own_block(std::size_t sent_bytes, std::size_t received_bytes) {
  fail(sent_bytes > received_bytes ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
       fmt::format(
           "this rank sends itself {} bytes but expects {}; the counts are for one rank's block",
           sent_bytes, received_bytes));
}

}  // namespace ringrun::detail::mpi
