// Collectives that reduce.
#include "bindings/mpi/collectives/api.hpp"
#include "bindings/mpi/collectives/forms.hpp"
#include "bindings/mpi/collectives/two_groups.hpp"

namespace ringrun::detail::mpi {
namespace {

inline const void* contribution(const void* sendbuf, const void* recvbuf) {
  return sendbuf == MPI_IN_PLACE ? recvbuf : sendbuf;
}

// `count` is that of one block.
[[gnu::always_inline]] inline void run_reduction(Comm& comm, const CallForm& form,
                                                 Collective collective, const Buffer& mine,
                                                 const Buffer& result, MPI_Count count,
                                                 MPI_Datatype type, MPI_Op op, int root = 0) {
  PackStaging held;
  const Reduction reduction = reduction_of(op, type, held);
  run_call(comm, form,
           EvenCall{CallShape::reducing(collective, reduction, root), count * reduction.per_element,
                    mine, result},
           std::move(held));
}

}  // namespace

void api::Allreduce(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                    MPI_Op op, MPI_Comm handle, const CallForm& form) {
  Comm& comm = comm_of(handle);
  if (comm.is_inter())
    return two_groups::all_reduce(comm, form, {sendbuf, count, datatype}, recvbuf, op);
  run_reduction(comm, form, Collective::all_reduce,
                buffer_of(contribution(sendbuf, recvbuf), count, datatype),
                buffer_of(recvbuf, count, datatype), count, datatype, op);
}

void api::Scan(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
               MPI_Op op, MPI_Comm handle, const CallForm& form) {
  Comm& comm = intracomm_of(handle);
  run_reduction(comm, form, Collective::scan,
                buffer_of(contribution(sendbuf, recvbuf), count, datatype),
                buffer_of(recvbuf, count, datatype), count, datatype, op);
}

void api::Exscan(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                 MPI_Op op, MPI_Comm handle, const CallForm& form) {
  Comm& comm = intracomm_of(handle);
  run_reduction(comm, form, Collective::exclusive_scan,
                buffer_of(contribution(sendbuf, recvbuf), count, datatype),
                comm.rank > 0 ? buffer_of(recvbuf, count, datatype) : no_buffer(), count, datatype,
                op);
}

void api::Reduce(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                 MPI_Op op, int root, MPI_Comm handle, const CallForm& form) {
  Comm& comm = comm_of(handle);
  if (comm.is_inter())
    return two_groups::reduce(comm, form, {sendbuf, count, datatype}, recvbuf, op, root);
  const bool at_root = checked_rank(comm, root, "the root", MPI_ERR_ROOT) == comm.rank;
  run_reduction(comm, form, Collective::reduce,
                buffer_of(at_root ? contribution(sendbuf, recvbuf) : sendbuf, count, datatype),
                at_root ? buffer_of(recvbuf, count, datatype) : no_buffer(), count, datatype, op,
                root);
}

void api::Reduce_scatter_block(const void* sendbuf, void* recvbuf, MPI_Count count,
                               MPI_Datatype datatype, MPI_Op op, MPI_Comm handle,
                               const CallForm& form) {
  Comm& comm = comm_of(handle);
  if (comm.is_inter()) {
    const std::vector<MPI_Count> counts(comm.size, count);
    return two_groups::reduce_scatter(comm, form, sendbuf, recvbuf, counts.data(), datatype, op);
  }
  run_reduction(comm, form, Collective::reduce_scatter,
                buffer_of(contribution(sendbuf, recvbuf), count, datatype).times(comm.size),
                buffer_of(recvbuf, count, datatype), count, datatype, op);
}

void api::Reduce_scatter(const void* sendbuf, void* recvbuf, CountArray counts,
                         MPI_Datatype datatype, MPI_Op op, MPI_Comm handle, const CallForm& form) {
  Comm& comm = comm_of(handle);
  if (comm.is_inter())
    return two_groups::reduce_scatter(comm, form, sendbuf, recvbuf, counts, datatype, op);
  PackStaging held;
  const void* mine = contribution(sendbuf, recvbuf);
  UnevenCall call{CallShape::reducing(Collective::reduce_scatter, reduction_of(op, datatype, held)),
                  consecutive_blocks(mine, counts, datatype, comm.size),
                  {buffer_of(recvbuf, counts[comm.rank], datatype)},
                  mine == recvbuf};
  run_call(comm, form, std::move(call), std::move(held));
}

}  // namespace ringrun::detail::mpi
