// The hints of a communicator.
#pragma once

#include "bindings/mpi/core/comm.hpp"

namespace ringrun::detail::mpi {

// Keeps those that the standard defines. All of them only permit shortcuts, and none is taken.
void apply_hints(Comm& comm, MPI_Info info);

}  // namespace ringrun::detail::mpi
