#include "bindings/mpi/core/comm.hpp"

#include <fmt/format.h>

#include <mutex>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/core/task.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi {
namespace {

constexpr int kMostComms = 65'536;
std::atomic<int> attached_comms = 0;

Comm* make_predefined_comm(const char* name) {
  auto* comm = new Comm;
  comm->make_predefined();
  comm->name = name;
  return comm;
}

// To free a communicator makes progress, which a task or an operator must not. Those that lose
// their last reference there wait for the next that is freed.
std::mutex unfreed_mutex;
auto& unfreed_comms = *new std::vector<ringrun_comm*>;

void free_unfreed_comms() {
  std::unique_lock lock(unfreed_mutex);
  const std::vector<ringrun_comm*> comms = std::exchange(unfreed_comms, {});
  lock.unlock();
  for (ringrun_comm* comm : comms) ringrun_comm_free(comm);
}

void free_later(ringrun_comm* comm) {
  at_finalize(free_unfreed_comms);
  const std::lock_guard lock(unfreed_mutex);
  unfreed_comms.push_back(comm);
}

}  // namespace

Comm* const world_comm = make_predefined_comm("MPI_COMM_WORLD");
Comm* const self_comm = make_predefined_comm("MPI_COMM_SELF");

// A failure is the job's, and the next call reports it.
Comm::~Comm() {
  if (native == nullptr) return;
  attached_comms.fetch_sub(1, std::memory_order_relaxed);
  if (runtime_number != environment.runtime_number) return;
  if (is_in_task() || is_in_operator()) {
    free_later(native);
    return;
  }
  ringrun_comm_free(native);
  free_unfreed_comms();
}

void Comm::attach(ringrun_comm* comm) {
  rank = ringrun_rank(comm);
  size = peer_count = ringrun_size(comm);
  native = comm;
  runtime_number = environment.runtime_number;
  attached_comms.fetch_add(1, std::memory_order_relaxed);
}

MPI_Comm Comm::handle() {
  if (this == world_comm) return MPI_COMM_WORLD;
  return this == self_comm ? MPI_COMM_SELF : handle_of<MPI_Comm>(*this);
}

Comm& find_other_comm(MPI_Comm handle) {
  running_runtime();
  if (handle != MPI_COMM_SELF && handle != MPI_COMM_WORLD) {
    Comm& comm = object_of<Comm>(handle);
    if (comm.native == nullptr) {
      fail(MPI_ERR_COMM, "the communicator is not ready; complete the request of MPI_Comm_idup");
    }
    if (comm.runtime_number != environment.runtime_number) {
      fail(MPI_ERR_COMM, "the communicator ended with MPI_Finalize or with its session");
    }
    return comm;
  }
  if (self_comm->native == nullptr) {
    fail(MPI_ERR_COMM, "MPI_COMM_WORLD and MPI_COMM_SELF last from MPI_Init to MPI_Finalize");
  }
  return *self_comm;
}

bool has_room_for_comm() { return attached_comms.load(std::memory_order_relaxed) < kMostComms; }

void fail_no_room_for_comm(int world_rank) {
  fail(MPI_ERR_OTHER, fmt::format("rank {} has reached the limit of {} communicators; free those "
                                  "that it no longer needs with MPI_Comm_free",
                                  world_rank, kMostComms));
}

Comm& intracomm_of(MPI_Comm handle) {
  Comm& comm = comm_of(handle);
  if (comm.is_inter()) fail(MPI_ERR_COMM, "this function does not take an intercommunicator");
  return comm;
}

Ref<Comm> private_duplicate(const Comm& intracomm) {
  auto copy = Ref<Comm>::create();
  ringrun_comm* native = nullptr;
  check(ringrun_comm_duplicate(intracomm.native, &native));
  copy->attach(native);
  copy->session = intracomm.session;
  native->runtime.with_engine([native] {
    native->troubles.fails_as_one = true;
    native->runtime.recovery().catch_up(*native);
  });
  return copy;
}

void tie_to(const Comm& owner, const Comm& hidden) {
  Runtime& runtime = owner.native->runtime;
  runtime.with_engine(
      [&] { runtime.recovery().tie(hidden.native->engine.group().context, *owner.native); });
}

std::vector<int> members_of(const Comm& comm) {
  return peers_of(comm.is_inter() ? *comm.local : comm);
}

std::vector<int> peers_of(const Comm& comm) {
  std::vector<int> peers(comm.peer_count);
  for (int peer = 0; peer < comm.peer_count; ++peer) {
    peers[peer] = ringrun_world_rank(comm.native, comm.first_peer + peer);
  }
  return peers;
}

}  // namespace ringrun::detail::mpi
