// The disk side of a collective access: one window of the file, in this rank's memory.
#pragma once

#include "base/mapping.hpp"
#include "bindings/mpi/io/coverage.hpp"
#include "bindings/mpi/io/storage.hpp"

namespace ringrun::detail::mpi::io {

class Aggregator {
 public:
  void move_to(ByteRange window);

  // The window's memory for these blocks of the file, up to the offset `end`.
  struct Blocks {
    Ref<Datatype> type;
    Buffer buffer;
  };
  Blocks memory_of(std::span<const Runs> layout, MPI_Offset end = kPastAllOffsets) const;

  // These block on the disk. Their blocks may overlap, and be in any order.
  void store(Storage& storage, std::span<const Runs> blocks, bool may_map);
  // Returns an offset up to which the blocks were read, and from which none was.
  MPI_Offset load(Storage& storage, std::span<const Runs> blocks, bool may_sieve);

 private:
  std::byte* address_of(MPI_Offset offset) const {
    return memory_.data() + (offset - first_offset_);
  }

  Mapping memory_;
  MPI_Offset first_offset_ = 0;
  Coverage coverage_;
};

}  // namespace ringrun::detail::mpi::io
