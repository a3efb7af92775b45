// Checks a collective's buffers and gives it to the engine. A bad argument throws and leaves the
// job usable. Without a `request`, these return when the call is done.
#pragma once

#include <ringrun/ringrun.h>

#include "collectives/engine/operation.hpp"

namespace ringrun::detail {

void submit_even(ringrun_comm* comm, Operation& operation, ringrun_request** request);

// For a buffer with a block for each rank. Without offsets, the blocks follow each other.
struct BlockArrays {
  const std::size_t* counts = nullptr;
  const std::ptrdiff_t* offsets_bytes = nullptr;
};

// `call.count` is the size of the buffer with one block, unless all ranks know all sizes.
void submit_uneven(ringrun_comm* comm, Operation operation, const BlockArrays& inputs,
                   const BlockArrays& outputs, ringrun_request** request);

}  // namespace ringrun::detail
