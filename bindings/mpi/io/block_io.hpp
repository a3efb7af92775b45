// Moves packed data to and from scattered blocks of a file, with few system calls for short ones.
#pragma once

#include <span>

#include "bindings/mpi/io/storage.hpp"

namespace ringrun::detail::mpi::io {

// Never writes the gaps, which may be another writer's. With `may_map`, short blocks that lie close
// together in a local file go through a mapping.
void write_blocks(Storage& storage, std::span<const Runs> layout, const std::byte* packed,
                  bool may_map);

// Returns the bytes read, which are fewer only at the end of the file. With `may_sieve`, blocks
// that lie close together are read with their gaps.
MPI_Count read_blocks(Storage& storage, std::span<const Runs> layout, std::byte* packed,
                      bool may_sieve);

}  // namespace ringrun::detail::mpi::io
