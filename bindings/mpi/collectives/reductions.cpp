// Collectives that reduce.
#include "bindings/mpi/collectives/api.hpp"
#include "bindings/mpi/collectives/collective.hpp"
#include "bindings/mpi/operators/op.hpp"

namespace ringrun::detail::mpi {
namespace {

inline const void* contribution(const void* sendbuf, const void* recvbuf) {
  return sendbuf == MPI_IN_PLACE ? recvbuf : sendbuf;
}

// All-reduce and the scans differ only in the function of the C API.
[[gnu::always_inline]] inline void reduce_rootless(const CollectiveCall& call,
                                                   decltype(ringrun_all_reduce) function,
                                                   const void* sendbuf, void* recvbuf,
                                                   MPI_Count count, MPI_Datatype type, MPI_Op op,
                                                   bool gets_result = true) {
  const Buffer mine = buffer_of(contribution(sendbuf, recvbuf), count, type);
  const Reduction reduction = reduction_of(op, type, call.staging);
  const std::byte* input = call.staging.input(mine);
  std::byte* output = gets_result ? call.staging.output(buffer_of(recvbuf, count, type))
                                  : const_cast<std::byte*>(input);
  check(function(call.with_type(reduction.mpi_type), input, output,
                 mine.count * reduction.per_element, reduction.type, reduction.op, call.request));
}

void reduce(const CollectiveCall& call, const void* sendbuf, void* recvbuf, MPI_Count count,
            MPI_Datatype type, MPI_Op op, int root) {
  const bool at_root = call.is_root(root);
  const Buffer mine = buffer_of(at_root ? contribution(sendbuf, recvbuf) : sendbuf, count, type);
  const Reduction reduction = reduction_of(op, type, call.staging);
  std::byte* output = at_root ? call.staging.output(buffer_of(recvbuf, count, type)) : nullptr;
  check(ringrun_reduce(call.with_type(reduction.mpi_type), call.staging.input(mine), output,
                       mine.count * reduction.per_element, reduction.type, reduction.op, root,
                       call.request));
}

void reduce_scatter_block(const CollectiveCall& call, const void* sendbuf, void* recvbuf,
                          MPI_Count count, MPI_Datatype type, MPI_Op op) {
  const Buffer result = buffer_of(recvbuf, count, type);
  const Buffer mine = buffer_of(contribution(sendbuf, recvbuf), count, type).times(call.comm.size);
  const Reduction reduction = reduction_of(op, type, call.staging);
  check(ringrun_reduce_scatter(call.with_type(reduction.mpi_type), call.staging.input(mine),
                               call.staging.output(result), result.count * reduction.per_element,
                               reduction.type, reduction.op, call.request));
}

void reduce_scatter(const CollectiveCall& call, const void* sendbuf, void* recvbuf,
                    CountArray counts, MPI_Datatype type, MPI_Op op) {
  const Reduction reduction = reduction_of(op, type, call.staging);
  std::vector<std::size_t> native_counts(call.comm.size);
  MPI_Count total = 0;
  for (int rank = 0; rank < call.comm.size; ++rank) {
    native_counts[rank] = checked_count(counts[rank]) * reduction.per_element;
    total = checked_sum(total, counts[rank]);
  }
  const Buffer mine = buffer_of(contribution(sendbuf, recvbuf), total, type);
  const Buffer result = buffer_of(recvbuf, counts[call.comm.rank], type);
  check(ringrun_reduce_scatter_v(call.with_type(reduction.mpi_type), call.staging.input(mine),
                                 call.staging.output(result), native_counts.data(), reduction.type,
                                 reduction.op, call.request));
}

}  // namespace

void api::Allreduce(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                    MPI_Op op, MPI_Comm comm, const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) {
    reduce_rootless(call, ringrun_all_reduce, sendbuf, recvbuf, count, datatype, op);
  });
}

void api::Scan(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
               MPI_Op op, MPI_Comm comm, const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) {
    reduce_rootless(call, ringrun_scan, sendbuf, recvbuf, count, datatype, op);
  });
}

void api::Exscan(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                 MPI_Op op, MPI_Comm comm, const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) {
    reduce_rootless(call, ringrun_exclusive_scan, sendbuf, recvbuf, count, datatype, op,
                    call.comm.rank > 0);
  });
}

void api::Reduce(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                 MPI_Op op, int root, MPI_Comm comm, const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) {
    reduce(call, sendbuf, recvbuf, count, datatype, op, root);
  });
}

void api::Reduce_scatter_block(const void* sendbuf, void* recvbuf, MPI_Count count,
                               MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                               const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) {
    reduce_scatter_block(call, sendbuf, recvbuf, count, datatype, op);
  });
}

void api::Reduce_scatter(const void* sendbuf, void* recvbuf, CountArray counts,
                         MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) {
    reduce_scatter(call, sendbuf, recvbuf, counts, datatype, op);
  });
}

}  // namespace ringrun::detail::mpi
