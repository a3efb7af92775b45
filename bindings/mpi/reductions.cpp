// Collectives that reduce.
#include "bindings/mpi/collective.hpp"
#include "bindings/mpi/op.hpp"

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
  check(function(call.comm.native, input, output, mine.count * reduction.per_element,
                 reduction.type, reduction.op, call.request));
}

void reduce(const CollectiveCall& call, const void* sendbuf, void* recvbuf, MPI_Count count,
            MPI_Datatype type, MPI_Op op, int root) {
  const bool at_root = call.is_root(root);
  const Buffer mine = buffer_of(at_root ? contribution(sendbuf, recvbuf) : sendbuf, count, type);
  const Reduction reduction = reduction_of(op, type, call.staging);
  std::byte* output = at_root ? call.staging.output(buffer_of(recvbuf, count, type)) : nullptr;
  check(ringrun_reduce(call.comm.native, call.staging.input(mine), output,
                       mine.count * reduction.per_element, reduction.type, reduction.op, root,
                       call.request));
}

void reduce_scatter_block(const CollectiveCall& call, const void* sendbuf, void* recvbuf,
                          MPI_Count count, MPI_Datatype type, MPI_Op op) {
  const Buffer result = buffer_of(recvbuf, count, type);
  const Buffer mine = buffer_of(contribution(sendbuf, recvbuf), count, type).times(call.comm.size);
  const Reduction reduction = reduction_of(op, type, call.staging);
  check(ringrun_reduce_scatter(call.comm.native, call.staging.input(mine),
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
  check(ringrun_reduce_scatter_v(call.comm.native, call.staging.input(mine),
                                 call.staging.output(result), native_counts.data(), reduction.type,
                                 reduction.op, call.request));
}

void reduce_local(const Buffer& left, const Buffer& right, MPI_Datatype type, MPI_Op op) {
  PackStaging staging;
  const Reduction reduction = reduction_of(op, type, staging);
  std::byte* result = staging.output(right);
  if (!right.is_one_run()) right.pack_into(result);
  check(ringrun_reduce_local(staging.input(left), result, right.count * reduction.per_element,
                             reduction.type, reduction.op));
  staging.deliver();
}

}  // namespace

#define REDUCTION const void *sendbuf, void *recvbuf, Count count, MPI_Datatype datatype, MPI_Op op

RINGRUN_MPI_COLLECTIVE(Allreduce, Iallreduce, (REDUCTION),
                       reduce_rootless(call, ringrun_all_reduce, sendbuf, recvbuf, count, datatype,
                                       op))

RINGRUN_MPI_COLLECTIVE(Scan, Iscan, (REDUCTION),
                       reduce_rootless(call, ringrun_scan, sendbuf, recvbuf, count, datatype, op))

RINGRUN_MPI_COLLECTIVE(Exscan, Iexscan, (REDUCTION),
                       reduce_rootless(call, ringrun_exclusive_scan, sendbuf, recvbuf, count,
                                       datatype, op, call.comm.rank > 0))

RINGRUN_MPI_COLLECTIVE(Reduce, Ireduce, (REDUCTION, int root),
                       reduce(call, sendbuf, recvbuf, count, datatype, op, root))

RINGRUN_MPI_COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, (REDUCTION),
                       reduce_scatter_block(call, sendbuf, recvbuf, count, datatype, op))

RINGRUN_MPI_COLLECTIVE(Reduce_scatter, Ireduce_scatter,
                       (const void* sendbuf, void* recvbuf, const Count recvcounts[],
                        MPI_Datatype datatype, MPI_Op op),
                       reduce_scatter(call, sendbuf, recvbuf, recvcounts, datatype, op))

RINGRUN_MPI_COUNTED(Reduce_local,
                    (const void* inbuf, void* inoutbuf, Count count, MPI_Datatype datatype,
                     MPI_Op op),
                    MPI_COMM_NULL,
                    reduce_local(buffer_of(inbuf, count, datatype),
                                 buffer_of(inoutbuf, count, datatype), datatype, op))

}  // namespace ringrun::detail::mpi
