// Collectives that move data.
#include "bindings/mpi/collectives/api.hpp"
#include "bindings/mpi/collectives/forms.hpp"
#include "bindings/mpi/collectives/two_groups.hpp"

namespace ringrun::detail::mpi {
namespace {

inline bool is_root(const Comm& comm, int root) {
  return checked_rank(comm, root, "the root", MPI_ERR_ROOT) == comm.rank;
}

// Data that is only moved may have any type that is made of the same numbers.
inline CallShape rooted_shape(Collective collective, int root, const Buffer& block) {
  const NativeElement& element = block.type->native;
  return {collective, root, nullptr,
          block.bytes > 0 && element.operators != 0 ? element.mpi_type : MpiType{}};
}

// The input of a rank that also receives. With MPI_IN_PLACE, it is its own slot of the output.
inline Buffer own_input(const UncheckedBuffer& send, const Buffer& slot) {
  const Buffer mine = send.in_place() ? slot : send.checked();
  check_own_block(mine, slot);
  return mine;
}

// Where the root of a scatter puts its own block.
inline Buffer own_output(const UncheckedBuffer& receive, const Buffer& slot) {
  if (receive.in_place()) return no_buffer();
  const Buffer mine = receive.checked();
  check_own_block(slot, mine);
  return mine;
}

void all_to_all_v(const UncheckedBlocks& send, const UncheckedBlocks& receive, MPI_Comm handle,
                  const CallForm& form) {
  Comm& comm = comm_of(handle);
  if (comm.is_inter())
    return two_groups::exchange(comm, form, Collective::all_to_all, send, receive);
  UnevenCall call{.shape = {Collective::all_to_all},
                  .outputs = receive.all_checked(comm.size),
                  .in_place = send.in_place()};
  call.inputs = call.in_place ? call.outputs : send.all_checked(comm.size);
  check_own_block(call.inputs[comm.rank], call.outputs[comm.rank]);
  run_call(comm, form, std::move(call));
}

}  // namespace

// The native communicator of an intercommunicator has both groups, so this serves it too.
void api::Barrier(MPI_Comm comm, const CallForm& form) {
  run_call(comm_of(comm), form, EvenCall{{Collective::barrier}, 0, no_buffer(), no_buffer()});
}

void api::Bcast(void* buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm handle,
                const CallForm& form) {
  Comm& comm = comm_of(handle);
  if (comm.is_inter()) return two_groups::broadcast(comm, form, {buffer, count, datatype}, root);
  const Buffer data = buffer_of(buffer, count, datatype);
  const bool sends = is_root(comm, root);
  run_call(comm, form,
           EvenCall{rooted_shape(Collective::broadcast, root, data), data.bytes,
                    sends ? data : no_buffer(), sends ? no_buffer() : data});
}

void api::Allgather(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                    MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm handle,
                    const CallForm& form) {
  Comm& comm = comm_of(handle);
  const UncheckedBuffer send{sendbuf, sendcount, sendtype};
  const UncheckedBuffer receive{recvbuf, recvcount, recvtype};
  if (comm.is_inter()) {
    return two_groups::exchange(comm, form, Collective::all_gather, UncheckedBlocks::repeated(send),
                                UncheckedBlocks::consecutive(receive));
  }
  const Buffer first = receive.checked();
  run_call(comm, form,
           EvenCall{{Collective::all_gather},
                    first.bytes,
                    own_input(send, first.block(comm.rank)),
                    first.times(comm.size)});
}

void api::Allgatherv(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     CountArray recvcounts, CountArray displs, MPI_Datatype recvtype,
                     MPI_Comm handle, const CallForm& form) {
  Comm& comm = comm_of(handle);
  const UncheckedBuffer send{sendbuf, sendcount, sendtype};
  const UncheckedBlocks receive{recvbuf, recvcounts, displs, recvtype};
  if (comm.is_inter()) {
    return two_groups::exchange(comm, form, Collective::all_gather, UncheckedBlocks::repeated(send),
                                receive);
  }
  UnevenCall call{.shape = {Collective::all_gather}, .outputs = receive.all_checked(comm.size)};
  call.inputs = {own_input(send, call.outputs[comm.rank])};
  run_call(comm, form, std::move(call));
}

void api::Gather(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                 MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm handle,
                 const CallForm& form) {
  Comm& comm = comm_of(handle);
  const UncheckedBuffer send{sendbuf, sendcount, sendtype};
  const UncheckedBuffer receive{recvbuf, recvcount, recvtype};
  if (comm.is_inter())
    return two_groups::gather(comm, form, send, UncheckedBlocks::consecutive(receive), root);
  const bool at_root = is_root(comm, root);
  const Buffer first = at_root ? receive.checked() : send.checked();
  run_call(comm, form,
           EvenCall{rooted_shape(Collective::gather, root, first), first.bytes,
                    at_root ? own_input(send, first.block(root)) : first,
                    at_root ? first.times(comm.size) : no_buffer()});
}

void api::Gatherv(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                  CountArray recvcounts, CountArray displs, MPI_Datatype recvtype, int root,
                  MPI_Comm handle, const CallForm& form) {
  Comm& comm = comm_of(handle);
  const UncheckedBuffer send{sendbuf, sendcount, sendtype};
  const UncheckedBlocks receive{recvbuf, recvcounts, displs, recvtype};
  if (comm.is_inter()) return two_groups::gather(comm, form, send, receive, root);
  UnevenCall call{.shape = {Collective::gather, root}};
  if (is_root(comm, root)) {
    call.outputs = receive.all_checked(comm.size);
    call.inputs = {own_input(send, call.outputs[root])};
  } else {
    call.inputs = {send.checked()};
  }
  run_call(comm, form, std::move(call));
}

void api::Scatter(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                  MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm handle,
                  const CallForm& form) {
  Comm& comm = comm_of(handle);
  const UncheckedBuffer send{sendbuf, sendcount, sendtype};
  const UncheckedBuffer receive{recvbuf, recvcount, recvtype};
  if (comm.is_inter())
    return two_groups::scatter(comm, form, UncheckedBlocks::consecutive(send), receive, root);
  const bool at_root = is_root(comm, root);
  const Buffer first = at_root ? send.checked() : receive.checked();
  run_call(comm, form,
           EvenCall{rooted_shape(Collective::scatter, root, first), first.bytes,
                    at_root ? first.times(comm.size) : no_buffer(),
                    at_root ? own_output(receive, first) : first});
}

void api::Scatterv(const void* sendbuf, CountArray sendcounts, CountArray displs,
                   MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                   int root, MPI_Comm handle, const CallForm& form) {
  Comm& comm = comm_of(handle);
  const UncheckedBlocks send{sendbuf, sendcounts, displs, sendtype};
  const UncheckedBuffer receive{recvbuf, recvcount, recvtype};
  if (comm.is_inter()) return two_groups::scatter(comm, form, send, receive, root);
  UnevenCall call{.shape = {Collective::scatter, root}};
  if (is_root(comm, root)) {
    call.inputs = send.all_checked(comm.size);
    call.outputs = {own_output(receive, call.inputs[root])};
    call.in_place = receive.in_place();
  } else {
    call.outputs = {receive.checked()};
  }
  run_call(comm, form, std::move(call));
}

void api::Alltoall(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                   MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm handle,
                   const CallForm& form) {
  Comm& comm = comm_of(handle);
  const UncheckedBuffer send{sendbuf, sendcount, sendtype};
  const UncheckedBuffer receive{recvbuf, recvcount, recvtype};
  if (comm.is_inter()) {
    return two_groups::exchange(comm, form, Collective::all_to_all,
                                UncheckedBlocks::consecutive(send),
                                UncheckedBlocks::consecutive(receive));
  }
  const Buffer received = receive.checked();
  run_call(comm, form,
           EvenCall{{Collective::all_to_all},
                    received.bytes,
                    own_input(send, received).times(comm.size),
                    received.times(comm.size)});
}

void api::Alltoallv(const void* sendbuf, CountArray sendcounts, CountArray sdispls,
                    MPI_Datatype sendtype, void* recvbuf, CountArray recvcounts, CountArray rdispls,
                    MPI_Datatype recvtype, MPI_Comm comm, const CallForm& form) {
  all_to_all_v({sendbuf, sendcounts, sdispls, sendtype}, {recvbuf, recvcounts, rdispls, recvtype},
               comm, form);
}

void api::Alltoallw(const void* sendbuf, CountArray sendcounts, CountArray sdispls,
                    const MPI_Datatype* sendtypes, void* recvbuf, CountArray recvcounts,
                    CountArray rdispls, const MPI_Datatype* recvtypes, MPI_Comm comm,
                    const CallForm& form) {
  all_to_all_v({sendbuf, sendcounts, sdispls, sendtypes}, {recvbuf, recvcounts, rdispls, recvtypes},
               comm, form);
}

}  // namespace ringrun::detail::mpi
