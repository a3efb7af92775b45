// Communicators.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bindings/mpi/core/attributes.hpp"
#include "bindings/mpi/core/groups.hpp"
#include "bindings/mpi/core/topology.hpp"

namespace ringrun::detail::mpi {

struct Comm : ObjectWithErrorHandler<Kind::comm> {
  // That of an intercommunicator has both groups, one after the other.
  ringrun_comm* native = nullptr;
  int runtime_number = 0;  // of the runtime that `native` belongs to
  int rank = 0;            // in the local group
  int size = 0;
  // The ranks that messages go to and come from, among those of `native`: the remote group of an
  // intercommunicator, or else all.
  int first_peer = 0;
  int peer_count = 0;
  Ref<Comm> local;  // the local group of an intercommunicator, which the program never sees

  Ref<MpiSession> session;
  Attributes attributes{Kind::comm};
  std::shared_ptr<const Topology> topology;
  std::shared_ptr<SendBuffer> send_buffer;
  Hints hints;
  std::string name;
  // Numbers the collectives that run as messages, so that each has a tag of its own.
  std::atomic<std::uint32_t> collectives_by_messages = 0;

  ~Comm();
  void attach(ringrun_comm* comm);
  MPI_Comm handle();
  bool is_inter() const { return static_cast<bool>(local); }
};

// Never destroyed, since a program's static destructors may still call MPI.
extern Comm* const world_comm;
extern Comm* const self_comm;

Comm& find_other_comm(MPI_Comm handle);

inline Comm& comm_of(MPI_Comm handle) {
  if (handle == MPI_COMM_WORLD && world_comm->native != nullptr) [[likely]] {
    return *world_comm;
  }
  return find_other_comm(handle);
}

// The limit turns a leak into an error that names it, before the host's memory runs out.
bool has_room_for_comm();
[[noreturn]] void fail_no_room_for_comm(int world_rank);

// Fails for an intercommunicator.
Comm& intracomm_of(MPI_Comm handle);

// Collective. A communicator of the same ranks for the library's own use, as by a window or a file.
Ref<Comm> private_duplicate(const Comm& intracomm);
// A lost member of `owner`, or its revocation, then interrupts the collectives of `hidden` too.
void tie_to(const Comm& owner, const Comm& hidden);

// As world ranks: the local group, and the ranks that messages go to.
std::vector<int> members_of(const Comm& comm);
std::vector<int> peers_of(const Comm& comm);

// Of the local group.
inline int checked_rank(const Comm& comm, int rank, const char* what,
                        int error_class = MPI_ERR_RANK) {
  if (rank < 0 || rank >= comm.size) [[unlikely]] {
    fail_rank(error_class, what, rank, comm.size);
  }
  return rank;
}

// Returns the rank that a source or destination has in `comm.native`.
inline int native_peer(const Comm& comm, int rank, const char* what,
                       int error_class = MPI_ERR_RANK) {
  if (rank < 0 || rank >= comm.peer_count) [[unlikely]] {
    fail_rank(error_class, what, rank, comm.peer_count);
  }
  return comm.first_peer + rank;
}

inline int checked_tag(int tag) {
  if (tag < 0) [[unlikely]] {
    fail_value(MPI_ERR_TAG, "the tag", tag, "must not be negative");
  }
  return tag;
}

}  // namespace ringrun::detail::mpi
