// Shared memory for ranks of one host that have no segment, since --transport has chosen a network.
#pragma once

#include "base/mapping.hpp"
#include "bindings/mpi/core/comm.hpp"

namespace ringrun::detail::mpi::rma {

// Collective. All members get a mapping of the same zeroed bytes. One that fails does so alone, and
// only after its last collective call here. `bytes` is not 0.
Mapping share_host_memory(const Comm& comm, std::size_t bytes);

}  // namespace ringrun::detail::mpi::rma
