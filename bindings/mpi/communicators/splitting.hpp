// Communicators that all ranks of a parent make together, with one all-gather.
#pragma once

#include "bindings/mpi/core/comm.hpp"
#include "bindings/mpi/core/task.hpp"

namespace ringrun::detail::mpi {

// A rank gets no communicator for a negative color, or for one that the remote group lacks. Ranks
// of one color that differ in the digest of their topology get a warning.
Ref<Comm> split_comm(const Comm& parent, std::int64_t color, int key,
                     std::uint64_t topology_digest = 0);
// An intracommunicator of both groups, in the order of their keys.
Ref<Comm> merge_groups(const Comm& intercomm, int key);

// Gives the empty `copy` the ranks of `parent`. Both outlive the task.
Task duplicate_ranks(const Comm& parent, Comm& copy);

}  // namespace ringrun::detail::mpi
