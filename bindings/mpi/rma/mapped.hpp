// Accumulates on memory that this process has mapped.
#pragma once

#include "bindings/mpi/rma/operation.hpp"

namespace ringrun::detail::mpi::rma {

// `memory` is the target's buffer at its address here.
void accumulate_mapped(const Operation& operation, const Update& update, const Buffer& memory,
                       std::size_t bytes, Control& control, int world_rank);

}  // namespace ringrun::detail::mpi::rma
