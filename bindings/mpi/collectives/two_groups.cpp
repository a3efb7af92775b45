// A group's first rank, its leader, gets the group's reduction, and what the whole group is sent.
#include "bindings/mpi/collectives/two_groups.hpp"

#include <bit>

#include "bindings/mpi/collectives/message_plan.hpp"

namespace ringrun::detail::mpi::two_groups {
namespace {

int own_leader(const Comm& comm) { return comm.first_peer == 0 ? comm.peer_count : 0; }
int remote_leader(const Comm& comm) { return comm.first_peer; }
int remote_root(const Comm& comm, int root) {
  return native_peer(comm, root, "the root", MPI_ERR_ROOT);
}

// Every plan has two rounds, either of which may be empty.
MessagePlan plan_of(Collective collective) { return {collective, std::vector<Round>(2)}; }

// The leader gets `data` from `source`, and it then goes down a binomial tree of the local group.
void spread(MessagePlan& plan, const Comm& comm, const Buffer& data, int source) {
  const int leader = own_leader(comm);
  const int rank = comm.rank;
  plan.rounds[0].receives.push_back({data, rank == 0 ? source : leader + (rank & (rank - 1))});
  const unsigned subtree = rank == 0 ? std::bit_ceil(unsigned(comm.size)) : rank & -rank;
  for (int distance = static_cast<int>(subtree / 2); distance > 0; distance /= 2) {
    if (distance < comm.size - rank)
      plan.rounds[1].sends.push_back({data, leader + rank + distance});
  }
}

Buffer scratch(MessagePlan& plan, std::size_t bytes) {
  const std::shared_ptr<std::byte[]> memory = std::make_unique_for_overwrite<std::byte[]>(bytes);
  plan.held.hold(memory);
  return raw_bytes(memory.get(), bytes);
}

// The leader gets the local group's reduction, and sends it to `destination`.
void reduce_for(MessagePlan& plan, const Comm& comm, const UncheckedBuffer& send, MPI_Op op,
                int destination) {
  const Buffer mine = send.checked();
  const Reduction reduction = reduction_of(op, send.type, plan.held);
  const Buffer result = comm.rank == 0 ? scratch(plan, mine.bytes) : no_buffer();
  plan.reduction = {CallShape::reducing(Collective::reduce, reduction),
                    mine.count * reduction.per_element, mine, result};
  if (comm.rank == 0) plan.rounds[0].sends.push_back({result, destination});
}

void add_remote_blocks(std::vector<Round::Transfer>& transfers, const Comm& comm,
                       const UncheckedBlocks& blocks) {
  // Each rank starts at another peer, so that they do not all queue at one.
  for (int step = 0; step < comm.peer_count; ++step) {
    const int peer = (comm.rank % comm.peer_count + step) % comm.peer_count;
    transfers.push_back({blocks.checked(peer), comm.first_peer + peer});
  }
}

}  // namespace

void broadcast(Comm& comm, const CallForm& form, UncheckedBuffer data, int root) {
  MessagePlan plan = plan_of(Collective::broadcast);
  if (root == MPI_ROOT) {
    plan.rounds[0].sends.push_back({data.checked(), remote_leader(comm)});
  } else if (root != MPI_PROC_NULL) {
    spread(plan, comm, data.checked(), remote_root(comm, root));
  }
  run_plan(comm, form, std::move(plan));
}

void gather(Comm& comm, const CallForm& form, UncheckedBuffer send, const UncheckedBlocks& receive,
            int root) {
  MessagePlan plan = plan_of(Collective::gather);
  if (root == MPI_ROOT) {
    add_remote_blocks(plan.rounds[0].receives, comm, receive);
  } else if (root != MPI_PROC_NULL) {
    plan.rounds[0].sends.push_back({send.checked(), remote_root(comm, root)});
  }
  run_plan(comm, form, std::move(plan));
}

void scatter(Comm& comm, const CallForm& form, const UncheckedBlocks& send, UncheckedBuffer receive,
             int root) {
  MessagePlan plan = plan_of(Collective::scatter);
  if (root == MPI_ROOT) {
    add_remote_blocks(plan.rounds[0].sends, comm, send);
  } else if (root != MPI_PROC_NULL) {
    plan.rounds[0].receives.push_back({receive.checked(), remote_root(comm, root)});
  }
  run_plan(comm, form, std::move(plan));
}

void exchange(Comm& comm, const CallForm& form, Collective collective, const UncheckedBlocks& send,
              const UncheckedBlocks& receive) {
  MessagePlan plan = plan_of(collective);
  add_remote_blocks(plan.rounds[0].sends, comm, send);
  add_remote_blocks(plan.rounds[0].receives, comm, receive);
  run_plan(comm, form, std::move(plan));
}

void reduce(Comm& comm, const CallForm& form, UncheckedBuffer send, void* recvbuf, MPI_Op op,
            int root) {
  MessagePlan plan = plan_of(Collective::reduce);
  if (root == MPI_ROOT) {
    plan.rounds[0].receives.push_back(
        {buffer_of(recvbuf, send.count, send.type), remote_leader(comm)});
  } else if (root != MPI_PROC_NULL) {
    reduce_for(plan, comm, send, op, remote_root(comm, root));
  }
  run_plan(comm, form, std::move(plan));
}

void all_reduce(Comm& comm, const CallForm& form, UncheckedBuffer send, void* recvbuf, MPI_Op op) {
  MessagePlan plan = plan_of(Collective::all_reduce);
  reduce_for(plan, comm, send, op, remote_leader(comm));
  spread(plan, comm, buffer_of(recvbuf, send.count, send.type), remote_leader(comm));
  run_plan(comm, form, std::move(plan));
}

void reduce_scatter(Comm& comm, const CallForm& form, const void* sendbuf, void* recvbuf,
                    CountArray counts, MPI_Datatype type, MPI_Op op) {
  MessagePlan plan = plan_of(Collective::reduce_scatter);
  MPI_Count total = 0;
  for (int rank = 0; rank < comm.size; ++rank) {
    total = checked_sum(total, static_cast<MPI_Count>(checked_count(counts[rank])));
  }
  reduce_for(plan, comm, {sendbuf, total, type}, op, remote_leader(comm));
  if (comm.rank == 0) {
    const Buffer whole = scratch(plan, bytes_of(total, type_of(type)));
    plan.rounds[0].receives.push_back({whole, remote_leader(comm)});
    const std::byte* block = whole.first_byte();
    for (int rank = 0; rank < comm.size; ++rank) {
      const std::size_t bytes = bytes_of(counts[rank], type_of(type));
      plan.rounds[1].sends.push_back({raw_bytes(block, bytes), own_leader(comm) + rank});
      block += bytes;
    }
  }
  plan.rounds[1].receives.push_back(
      {buffer_of(recvbuf, counts[comm.rank], type), own_leader(comm)});
  run_plan(comm, form, std::move(plan));
}

}  // namespace ringrun::detail::mpi::two_groups
