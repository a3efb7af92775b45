// ULFM: going on after a process has failed.
#include <algorithm>
#include <climits>

#include "bindings/mpi/communicators/api.hpp"
#include "bindings/mpi/communicators/formation.hpp"
#include "bindings/mpi/requests/request.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi {
namespace {

template <typename Work>
void with_recovery(const Comm& comm, Work work) {
  Runtime& runtime = comm.native->runtime;
  runtime.with_engine([&] { work(runtime.recovery()); });
}

// For a local call, which must take in the latest news by itself.
template <typename Work>
void with_troubles(const Comm& comm, Work work) {
  Runtime& runtime = comm.native->runtime;
  runtime.with_engine([&] {
    runtime.loop().step();
    work(comm.native->troubles);
  });
}

// Each group of an intercommunicator votes in one half of the flags, and reads the other's.
Task agree_on(Ref<Comm> comm, int& flag) {
  constexpr int kHalfBits = 32;
  const int own_shift = comm->is_inter() && comm->first_peer == 0 ? kHalfBits : 0;
  const int read_shift = comm->is_inter() ? kHalfBits - own_shift : 0;
  const std::uint64_t cleared = std::uint64_t{~static_cast<std::uint32_t>(flag)} << own_shift;
  std::shared_ptr<const Ballot> ballot;
  with_recovery(*comm,
                [&](Recovery& recovery) { ballot = recovery.vote(*comm->native, ~cleared); });
  Condition decided([&ballot] { return ballot->decision.has_value(); },
                    [&ballot] { return ballot->wait; });
  co_await decided;
  flag = static_cast<int>(ballot->decision->flags >> read_shift);
  ballot->unacknowledged_loss().throw_if_any();
}

std::vector<int> survivors_among(std::vector<int> world_ranks, const Ballot& ballot) {
  std::erase_if(world_ranks, [&ballot](int rank) { return ballot.lost_members.contains(rank); });
  return world_ranks;
}

Ref<Comm> shrink_intercomm(const Comm& comm) {
  std::shared_ptr<const Ballot> ballot;
  with_recovery(comm, [&](Recovery& recovery) {
    ballot = recovery.vote(*comm.native, UINT64_MAX, 3);
    recovery.await(*ballot);
  });
  const std::vector<int> remote = survivors_among(peers_of(comm), *ballot);
  if (remote.empty()) fail(MPIX_ERR_PROC_FAILED, "the whole remote group was lost");
  return add_intercomm(ballot->new_context(0), ballot->new_context(comm.first_peer == 0 ? 1 : 2),
                       survivors_among(members_of(comm), *ballot), remote);
}

void publish_lost_members(const Comm& comm, bool only_acknowledged, MPI_Group& group) {
  std::vector<int> lost;
  with_troubles(comm, [&](const Troubles& troubles) {
    lost = troubles.lost_members;
    if (only_acknowledged) lost.resize(troubles.acknowledged_losses);
  });
  publish_group(std::move(lost), comm.session, group);
}

}  // namespace

void api::Comm_revoke(MPI_Comm comm) { check(ringrun_comm_revoke(comm_of(comm).native)); }

void api::Comm_is_revoked(MPI_Comm comm, int& flag) {
  const Comm& asked = comm_of(comm);
  with_troubles(
      asked, [&](const Troubles&) { flag = asked.native->engine.interruption().is_revocation(); });
}

void api::Comm_shrink(MPI_Comm comm, MPI_Comm& newcomm) {
  newcomm = MPI_COMM_NULL;
  const Comm& parent = comm_of(comm);
  check_recoverable(*parent.native);
  check_room_for_comm();
  if (parent.is_inter()) return publish_comm(shrink_intercomm(parent), parent, newcomm);
  ringrun_comm* native = nullptr;
  check(ringrun_comm_shrink(parent.native, &native));
  publish_comm(comm_around(native), parent, newcomm);
}

void api::Comm_agree(MPI_Comm comm, int& flag) {
  Comm& voters = comm_of(comm);
  check_recoverable(*voters.native);
  run_task(agree_on(Ref(voters), flag));
}

void api::Comm_iagree(MPI_Comm comm, int& flag, MPI_Request& request) {
  Comm& voters = comm_of(comm);
  check_recoverable(*voters.native);
  publish_request(voters, request,
                  [&](Request& begun) { begun.start(agree_on(Ref(voters), flag)); });
}

void api::Comm_get_failed(MPI_Comm comm, MPI_Group& failedgrp) {
  publish_lost_members(comm_of(comm), false, failedgrp);
}

void api::Comm_ack_failed(MPI_Comm comm, int num_to_ack, int& num_acked) {
  if (num_to_ack < 0)
    fail_value(MPI_ERR_ARG, "the number of failures", num_to_ack, "must not be negative");
  const Comm& owner = comm_of(comm);
  with_troubles(owner, [&](const Troubles&) {
    num_acked = owner.native->runtime.recovery().acknowledge(*owner.native, num_to_ack);
  });
}

void api::Comm_failure_ack(MPI_Comm comm) {
  int acknowledged = 0;
  Comm_ack_failed(comm, INT_MAX, acknowledged);
}

void api::Comm_failure_get_acked(MPI_Comm comm, MPI_Group& failedgrp) {
  publish_lost_members(comm_of(comm), true, failedgrp);
}

}  // namespace ringrun::detail::mpi
