// Making communicators, below the functions that a program calls.
#pragma once

#include <vector>

#include "bindings/mpi/core/comm.hpp"
#include "bindings/mpi/core/task.hpp"

namespace ringrun::detail {
struct ContextId;
}

namespace ringrun::detail::mpi {

// Takes over a communicator of the C API, which may be null.
Ref<Comm> comm_around(ringrun_comm* native);
// Turns a communicator of two groups, one after the other, into their intercommunicator.
void divide(Comm& both, Ref<Comm> local);

// For a call in which not every rank hears from every other.
void check_room_for_comm();

// Collective over `world_ranks` alone. `key` tells apart calls that may overlap.
Ref<Comm> form_comm(std::vector<int> world_ranks, std::uint64_t key);
// Collective over both groups.
Ref<Comm> form_intercomm(const std::vector<int>& local, const std::vector<int>& remote,
                         std::uint64_t key);
// Local. All members of both groups give the same `whole`, and those of one the same `group`.
Ref<Comm> add_intercomm(const ContextId& whole, const ContextId& group, std::vector<int> local,
                        const std::vector<int>& remote);

// How a group's leader reaches the other's.
struct Bridge {
  const Comm* comm = nullptr;  // null at the other ranks
  int peer = 0;                // a rank of its `native`
  int tag = 0;
};
// Collective over two groups that do not know each other yet.
Ref<Comm> join_over_bridge(const Comm& local, int leader, const Bridge& bridge);

// Gives the program `made`, with its parent's session and error handler, or else MPI_COMM_NULL.
void publish_comm(const Ref<Comm>& made, const Comm& parent, MPI_Comm& result);

}  // namespace ringrun::detail::mpi
