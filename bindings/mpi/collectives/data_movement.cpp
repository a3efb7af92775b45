// Collectives that move data. Ranks compare only sizes in bytes, since their datatypes may differ,
// and an argument that matters only at the root is not looked at elsewhere.
#include <fmt/format.h>

#include "bindings/mpi/collectives/api.hpp"
#include "bindings/mpi/collectives/collective.hpp"

namespace ringrun::detail::mpi {
namespace {

// The arguments that describe a buffer.
struct UncheckedBuffer {
  const void* origin;
  MPI_Count count;
  MPI_Datatype type;

  bool in_place() const { return origin == MPI_IN_PLACE; }
  Buffer checked() const { return buffer_of(origin, count, type); }
};

// The same, with a count and a displacement for each rank.
struct UncheckedBlocks {
  const void* origin;
  CountArray counts;
  CountArray displacements;
  MPI_Datatype type;
  const MPI_Datatype* types = nullptr;  // one for each rank, and then displacements are in bytes

  bool in_place() const { return origin == MPI_IN_PLACE; }

  std::vector<Buffer> checked(const Comm& comm) const {
    if (in_place()) checked_address(origin, 1);
    std::vector<Buffer> buffers;
    buffers.reserve(comm.size);
    for (int rank = 0; rank < comm.size; ++rank) {
      // Programs leave the type of an empty block null.
      const MPI_Datatype element = types == nullptr    ? type
                                   : counts[rank] == 0 ? MPI_BYTE
                                                       : types[rank];
      const MPI_Count unit_bytes = types == nullptr ? type_of(type).extent : 1;
      const void* start = displace(origin, checked_product(displacements[rank], unit_bytes));
      buffers.push_back(buffer_of(start, counts[rank], element));
    }
    return buffers;
  }
};

[[noreturn]] void fail_own_block(std::size_t sent_bytes, std::size_t received_bytes) {
  fail(sent_bytes > received_bytes ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
       fmt::format(
           "this rank sends itself {} bytes but expects {}; the counts are for one rank's block",
           sent_bytes, received_bytes));
}

inline void check_own_block(const Buffer& sent, const Buffer& received) {
  if (sent.bytes != received.bytes) [[unlikely]] {
    fail_own_block(sent.bytes, received.bytes);
  }
}

// The input of a rank that also receives. With MPI_IN_PLACE, it is its own slot of the output.
inline const std::byte* own_input(const CollectiveCall& call, const UncheckedBuffer& send,
                                  const Buffer& slot) {
  const Buffer mine = send.in_place() ? slot : send.checked();
  check_own_block(mine, slot);
  return call.staging.input(mine);
}

// Where the root of a scatter puts its own block, which lies at `source`.
std::byte* own_output(const CollectiveCall& call, const UncheckedBuffer& receive,
                      const Buffer& slot, const std::byte* source) {
  if (receive.in_place()) return const_cast<std::byte*>(source);
  const Buffer mine = receive.checked();
  check_own_block(slot, mine);
  return call.staging.output(mine);
}

void barrier(const CollectiveCall& call) { check(ringrun_barrier(call.comm.native, call.request)); }

inline void broadcast(const CollectiveCall& call, const Buffer& buffer, int root) {
  std::byte* data = call.is_root(root) ? const_cast<std::byte*>(call.staging.input(buffer))
                                       : call.staging.output(buffer);
  check(ringrun_broadcast(call.with_type_of(buffer), data, buffer.bytes, root, call.request));
}

inline void all_gather(const CollectiveCall& call, const UncheckedBuffer& send,
                       const UncheckedBuffer& receive) {
  const Buffer first = receive.checked();
  check(ringrun_all_gather(call.comm.native, own_input(call, send, first.block(call.comm.rank)),
                           call.staging.output(first.times(call.comm.size)), first.bytes,
                           call.request));
}

void all_gather_v(const CollectiveCall& call, const UncheckedBuffer& send,
                  const UncheckedBlocks& receive) {
  const std::vector<Buffer> slots = receive.checked(call.comm);
  const RankBlocks output = call.staging.output(slots);
  check(ringrun_all_gather_v(call.comm.native, own_input(call, send, slots[call.comm.rank]),
                             output.base, output.bytes.data(), output.offsets.data(),
                             call.request));
}

void gather(const CollectiveCall& call, const UncheckedBuffer& send, const UncheckedBuffer& receive,
            int root) {
  const bool at_root = call.is_root(root);
  const Buffer first = at_root ? receive.checked() : send.checked();
  const std::byte* input =
      at_root ? own_input(call, send, first.block(root)) : call.staging.input(first);
  std::byte* output = at_root ? call.staging.output(first.times(call.comm.size)) : nullptr;
  check(ringrun_gather(call.with_type_of(first), input, output, first.bytes, root, call.request));
}

void gather_v(const CollectiveCall& call, const UncheckedBuffer& send,
              const UncheckedBlocks& receive, int root) {
  if (!call.is_root(root)) {
    const Buffer mine = send.checked();
    return check(ringrun_gather_v(call.comm.native, call.staging.input(mine), mine.bytes, nullptr,
                                  nullptr, nullptr, root, call.request));
  }
  const std::vector<Buffer> slots = receive.checked(call.comm);
  const RankBlocks output = call.staging.output(slots);
  check(ringrun_gather_v(call.comm.native, own_input(call, send, slots[root]), slots[root].bytes,
                         output.base, output.bytes.data(), output.offsets.data(), root,
                         call.request));
}

void scatter(const CollectiveCall& call, const UncheckedBuffer& send,
             const UncheckedBuffer& receive, int root) {
  const bool at_root = call.is_root(root);
  const Buffer first = at_root ? send.checked() : receive.checked();
  const std::byte* input = at_root ? call.staging.input(first.times(call.comm.size)) : nullptr;
  std::byte* output = at_root
                          ? own_output(call, receive, first, displace(input, first.bytes * root))
                          : call.staging.output(first);
  check(ringrun_scatter(call.with_type_of(first), input, output, first.bytes, root, call.request));
}

void scatter_v(const CollectiveCall& call, const UncheckedBlocks& send,
               const UncheckedBuffer& receive, int root) {
  if (!call.is_root(root)) {
    const Buffer mine = receive.checked();
    return check(ringrun_scatter_v(call.comm.native, nullptr, nullptr, nullptr,
                                   call.staging.output(mine), mine.bytes, root, call.request));
  }
  const std::vector<Buffer> slots = send.checked(call.comm);
  const RankBlocks input = call.staging.input(slots);
  std::byte* output =
      own_output(call, receive, slots[root], displace(input.base, input.offsets[root]));
  check(ringrun_scatter_v(call.comm.native, input.base, input.bytes.data(), input.offsets.data(),
                          output, slots[root].bytes, root, call.request));
}

inline void all_to_all(const CollectiveCall& call, const UncheckedBuffer& send,
                       const UncheckedBuffer& receive) {
  const Buffer received = receive.checked();
  const Buffer sent = send.in_place() ? received : send.checked();
  check_own_block(sent, received);
  check(ringrun_all_to_all(call.comm.native, call.staging.input(sent.times(call.comm.size)),
                           call.staging.output(received.times(call.comm.size)), received.bytes,
                           call.request));
}

void all_to_all_v(const CollectiveCall& call, const UncheckedBlocks& send,
                  const UncheckedBlocks& receive) {
  const std::vector<Buffer> received = receive.checked(call.comm);
  const std::vector<Buffer> sent = send.in_place() ? received : send.checked(call.comm);
  check_own_block(sent[call.comm.rank], received[call.comm.rank]);
  const RankBlocks input =
      send.in_place() ? call.staging.packed_copy(sent) : call.staging.input(sent);
  const RankBlocks output = call.staging.output(received);
  check(ringrun_all_to_all_v(call.comm.native, input.base, input.bytes.data(), input.offsets.data(),
                             output.base, output.bytes.data(), output.offsets.data(),
                             call.request));
}

}  // namespace

void api::Barrier(MPI_Comm comm, const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) { barrier(call); });
}

void api::Bcast(void* buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm,
                const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) {
    broadcast(call, buffer_of(buffer, count, datatype), root);
  });
}

void api::Allgather(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                    MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                    const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) {
    all_gather(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype});
  });
}

void api::Allgatherv(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     CountArray recvcounts, CountArray rdispls, MPI_Datatype recvtype,
                     MPI_Comm comm, const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) {
    all_gather_v(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype});
  });
}

void api::Gather(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                 MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                 const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) {
    gather(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}, root);
  });
}

void api::Gatherv(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                  CountArray recvcounts, CountArray rdispls, MPI_Datatype recvtype, int root,
                  MPI_Comm comm, const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) {
    gather_v(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, rdispls, recvtype}, root);
  });
}

void api::Scatter(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                  MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                  const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) {
    scatter(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}, root);
  });
}

void api::Scatterv(const void* sendbuf, CountArray sendcounts, CountArray sdispls,
                   MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                   int root, MPI_Comm comm, const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) {
    scatter_v(call, {sendbuf, sendcounts, sdispls, sendtype}, {recvbuf, recvcount, recvtype}, root);
  });
}

void api::Alltoall(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                   MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                   const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) {
    all_to_all(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype});
  });
}

void api::Alltoallv(const void* sendbuf, CountArray sendcounts, CountArray sdispls,
                    MPI_Datatype sendtype, void* recvbuf, CountArray recvcounts, CountArray rdispls,
                    MPI_Datatype recvtype, MPI_Comm comm, const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) {
    all_to_all_v(call, {sendbuf, sendcounts, sdispls, sendtype},
                 {recvbuf, recvcounts, rdispls, recvtype});
  });
}

void api::Alltoallw(const void* sendbuf, CountArray sendcounts, CountArray sdispls,
                    const MPI_Datatype* sendtypes, void* recvbuf, CountArray recvcounts,
                    CountArray rdispls, const MPI_Datatype* recvtypes, MPI_Comm comm,
                    const CallForm& form) {
  run_collective(comm, form, [&](const CollectiveCall& call) {
    all_to_all_v(call, {sendbuf, sendcounts, sdispls, MPI_DATATYPE_NULL, sendtypes},
                 {recvbuf, recvcounts, rdispls, MPI_DATATYPE_NULL, recvtypes});
  });
}

}  // namespace ringrun::detail::mpi
