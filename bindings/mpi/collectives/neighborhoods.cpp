// Collectives among the neighbors of a topology.
#include "base/per_thread.hpp"
#include "bindings/mpi/collectives/api.hpp"
#include "bindings/mpi/collectives/arguments.hpp"
#include "bindings/mpi/collectives/message_plan.hpp"

namespace ringrun::detail::mpi {
namespace {

void list_transfers(const Topology& topology, const UncheckedBlocks& send,
                    const UncheckedBlocks& receive, Round& round) {
  round.sends.clear();
  round.receives.clear();
  for (int block = 0; block < std::ssize(topology.destinations); ++block) {
    const int peer = topology.destinations[block];
    if (peer != MPI_PROC_NULL) round.sends.push_back({send.checked(block), peer});
  }
  // On a short periodic axis both neighbors are one rank. What it sends down the axis comes first,
  // and arrives from above.
  const int swaps_sides = topology.kind == MPI_CART ? 1 : 0;
  for (int index = 0; index < std::ssize(topology.sources); ++index) {
    const int block = index ^ swaps_sides;
    const int peer = topology.sources[block];
    if (peer != MPI_PROC_NULL) round.receives.push_back({receive.checked(block), peer});
  }
}

void exchange_with_neighbors(Collective collective, const UncheckedBlocks& send,
                             const UncheckedBlocks& receive, MPI_Comm handle,
                             const CallForm& form) {
  Comm& comm = comm_of(handle);
  if (comm.topology == nullptr) {
    fail(MPI_ERR_TOPOLOGY,
         "the communicator has no topology; make one with MPI_Cart_create or the like");
  }
  auto& round = per_thread<Round>();
  list_transfers(*comm.topology, send, receive, round);
  if (form.request == nullptr) return run_round(comm, collective, round);
  run_plan(comm, form, {collective, {round}});
}

}  // namespace

void api::Neighbor_allgather(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                             void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                             MPI_Comm comm, const CallForm& form) {
  exchange_with_neighbors(Collective::all_gather,
                          UncheckedBlocks::repeated({sendbuf, sendcount, sendtype}),
                          UncheckedBlocks::consecutive({recvbuf, recvcount, recvtype}), comm, form);
}

void api::Neighbor_allgatherv(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                              void* recvbuf, CountArray recvcounts, CountArray displs,
                              MPI_Datatype recvtype, MPI_Comm comm, const CallForm& form) {
  exchange_with_neighbors(Collective::all_gather,
                          UncheckedBlocks::repeated({sendbuf, sendcount, sendtype}),
                          {recvbuf, recvcounts, displs, recvtype}, comm, form);
}

void api::Neighbor_alltoall(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                            void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                            MPI_Comm comm, const CallForm& form) {
  exchange_with_neighbors(Collective::all_to_all,
                          UncheckedBlocks::consecutive({sendbuf, sendcount, sendtype}),
                          UncheckedBlocks::consecutive({recvbuf, recvcount, recvtype}), comm, form);
}

void api::Neighbor_alltoallv(const void* sendbuf, CountArray sendcounts, CountArray sdispls,
                             MPI_Datatype sendtype, void* recvbuf, CountArray recvcounts,
                             CountArray rdispls, MPI_Datatype recvtype, MPI_Comm comm,
                             const CallForm& form) {
  exchange_with_neighbors(Collective::all_to_all, {sendbuf, sendcounts, sdispls, sendtype},
                          {recvbuf, recvcounts, rdispls, recvtype}, comm, form);
}

void api::Neighbor_alltoallw(const void* sendbuf, CountArray sendcounts, const MPI_Aint* sdispls,
                             const MPI_Datatype* sendtypes, void* recvbuf, CountArray recvcounts,
                             const MPI_Aint* rdispls, const MPI_Datatype* recvtypes, MPI_Comm comm,
                             const CallForm& form) {
  exchange_with_neighbors(Collective::all_to_all, {sendbuf, sendcounts, sdispls, sendtypes},
                          {recvbuf, recvcounts, rdispls, recvtypes}, comm, form);
}

}  // namespace ringrun::detail::mpi
