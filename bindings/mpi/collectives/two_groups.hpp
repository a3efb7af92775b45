// Collectives on an intercommunicator. A `root` is MPI_ROOT, MPI_PROC_NULL or a remote rank.
#pragma once

#include "bindings/mpi/collectives/arguments.hpp"
#include "bindings/mpi/core/comm.hpp"
#include "collectives/call.hpp"

namespace ringrun::detail::mpi::two_groups {

void broadcast(Comm& comm, const CallForm& form, UncheckedBuffer data, int root);
void gather(Comm& comm, const CallForm& form, UncheckedBuffer send, const UncheckedBlocks& receive,
            int root);
void scatter(Comm& comm, const CallForm& form, const UncheckedBlocks& send, UncheckedBuffer receive,
             int root);
// An all-gather or an all-to-all.
void exchange(Comm& comm, const CallForm& form, Collective collective, const UncheckedBlocks& send,
              const UncheckedBlocks& receive);

void reduce(Comm& comm, const CallForm& form, UncheckedBuffer send, void* recvbuf, MPI_Op op,
            int root);
void all_reduce(Comm& comm, const CallForm& form, UncheckedBuffer send, void* recvbuf, MPI_Op op);
// `counts` are those of the local group.
void reduce_scatter(Comm& comm, const CallForm& form, const void* sendbuf, void* recvbuf,
                    CountArray counts, MPI_Datatype type, MPI_Op op);

}  // namespace ringrun::detail::mpi::two_groups
