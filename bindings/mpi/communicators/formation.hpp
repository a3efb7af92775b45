// Making communicators, below the functions that a program calls.
#pragma once

#include <vector>

#include "bindings/mpi/core/comm.hpp"
#include "bindings/mpi/core/task.hpp"

namespace ringrun::detail::mpi {

// Takes over a communicator of the C API, which may be null.
Ref<Comm> comm_around(ringrun_comm* native);

// Collective over `world_ranks` alone. `key` tells apart calls that may overlap.
Ref<Comm> form_comm(std::vector<int> world_ranks, std::uint64_t key);
// Collective over both groups.
Ref<Comm> form_intercomm(const std::vector<int>& local, const std::vector<int>& remote,
                         std::uint64_t key);

// Collective over all ranks of `parent`, in both groups if it has two. A rank gets no communicator
// for a negative color, or for one that the remote group lacks.
Ref<Comm> split_comm(const Comm& parent, int color, int key);
// Gives the empty `copy` the ranks of `parent`. Both outlive the task.
Task duplicate_ranks(const Comm& parent, Comm& copy);

// Gives the program `made`, with its parent's session and error handler, or else MPI_COMM_NULL.
void publish_comm(const Ref<Comm>& made, const Comm& parent, MPI_Comm& result);

}  // namespace ringrun::detail::mpi
