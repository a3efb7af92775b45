// Going on after a rank is lost.
#include "runtime/api/boundary.hpp"

using namespace ringrun::detail;

namespace {

template <typename Work>
void recover(ringrun_comm* comm, std::string_view call, Work work) {
  check_recoverable(required(comm, call, "communicator"));
  comm->runtime.with_engine([&] { work(comm->runtime.recovery()); });
}

}  // namespace

ringrun_status ringrun_comm_shrink(ringrun_comm* comm, ringrun_comm** survivors) {
  return guarded([&] {
    required(survivors, "comm_shrink", "place for the result");
    recover(comm, "comm_shrink", [&](Recovery& recovery) {
      const std::shared_ptr<const Ballot> ballot = recovery.vote(*comm, UINT64_MAX, 1);
      recovery.await(*ballot);
      std::vector<int> members = comm->engine.group().world_ranks;
      std::erase_if(members, [&](int rank) { return ballot->lost_members.contains(rank); });
      *survivors = &comm->runtime.add_communicator(ballot->new_context(0), std::move(members));
    });
  });
}

ringrun_status ringrun_comm_agree(ringrun_comm* comm, int* flags) {
  return guarded([&] {
    required(flags, "comm_agree", "place of the flags");
    recover(comm, "comm_agree", [&](Recovery& recovery) {
      const std::shared_ptr<const Ballot> ballot =
          recovery.vote(*comm, static_cast<unsigned>(*flags));
      recovery.await(*ballot);
      *flags = static_cast<int>(ballot->decision->flags);
    });
  });
}

ringrun_status ringrun_comm_revoke(ringrun_comm* comm) {
  return guarded(
      [&] { recover(comm, "comm_revoke", [&](Recovery& recovery) { recovery.revoke(*comm); }); });
}
