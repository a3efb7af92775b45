// The functions that make and free communicators.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "bindings/mpi/communicators/api.hpp"
#include "bindings/mpi/communicators/formation.hpp"
#include "bindings/mpi/communicators/hints.hpp"
#include "bindings/mpi/communicators/splitting.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/requests/request.hpp"

namespace ringrun::detail::mpi {
namespace {

// A duplicate without its ranks and attributes.
Ref<Comm> begin_duplicate(const Comm& comm, MPI_Info info) {
  refuse_in_operator();
  auto copy = Ref<Comm>::create();
  copy->topology = comm.topology;
  copy->session = comm.session;
  apply_hints(*copy, info);
  return copy;
}

Task duplicate_later(Ref<Comm> comm, Ref<Comm> copy) { co_await duplicate_ranks(*comm, *copy); }

// The ranks that the members of a group have in the local group of a communicator.
std::vector<int> ranks_in(const Comm& comm, MPI_Group group) {
  std::vector<int> ranks = translate_ranks(members_of(comm), members_of(group));
  if (std::ranges::count(ranks, MPI_UNDEFINED) > 0) {
    fail(MPI_ERR_GROUP, "the group has a member that is not in the communicator");
  }
  return ranks;
}

std::uint64_t key_of_tag(std::string_view tag) {
  if (tag.size() >= MPI_MAX_STRINGTAG_LEN) fail(MPI_ERR_ARG, "a tag has at most 1023 characters");
  return mix_text(0, tag);
}

// MPI_Comm_create gives each rank the others that named the same first member.
void check_members(const Comm& made, MPI_Group group) {
  const std::vector<int> members = members_of(made);
  if (members == members_of(group)) return;
  const std::vector<int> ranks = translate_ranks(members, members_of(group));
  std::vector<int> absent;
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    if (ranks[index] == MPI_UNDEFINED) absent.push_back(members_of(group)[index]);
  }
  fail(MPI_ERR_GROUP,
       fmt::format("{} gave another group; all members of a group must give that same group",
                   absent.empty() ? "this rank" : format_ranks(absent)));
}

void check_leader(MPI_Group group, int leader, const char* what) {
  const int size = std::ssize(members_of(group));
  if (leader < 0 || leader >= size) fail_rank(MPI_ERR_RANK, what, leader, size);
}

void publish_from_group(const Ref<Comm>& made, MPI_Group group, MPI_Info info, ErrorHandler handler,
                        MPI_Comm& result) {
  made->session = group_of(group).session;
  made->error_handler.set(std::move(handler));
  apply_hints(*made, info);
  made.publish(result);
}

}  // namespace

void api::Comm_dup(MPI_Comm comm, MPI_Comm& newcomm) {
  Comm_dup_with_info(comm, MPI_INFO_NULL, newcomm);
}

void api::Comm_dup_with_info(MPI_Comm handle, MPI_Info info, MPI_Comm& newcomm) {
  newcomm = MPI_COMM_NULL;
  const Comm& comm = comm_of(handle);
  const Ref<Comm> copy = begin_duplicate(comm, info);
  // The ranks first, so that a callback that fails here leaves no other rank waiting.
  run_task(duplicate_ranks(comm, *copy));
  comm.attributes.copy_to(handle, copy->attributes, copy->handle());
  publish_comm(copy, comm, newcomm);
}

void api::Comm_idup(MPI_Comm comm, MPI_Comm& newcomm, MPI_Request& request) {
  Comm_idup_with_info(comm, MPI_INFO_NULL, newcomm, request);
}

void api::Comm_idup_with_info(MPI_Comm handle, MPI_Info info, MPI_Comm& newcomm,
                              MPI_Request& result) {
  newcomm = MPI_COMM_NULL;
  Comm& comm = comm_of(handle);
  const Ref<Comm> copy = begin_duplicate(comm, info);
  comm.attributes.copy_to(handle, copy->attributes, copy->handle());
  publish_request(comm, result,
                  [&](Request& request) { request.start(duplicate_later(request.comm, copy)); });
  publish_comm(copy, comm, newcomm);
}

void api::Comm_split(MPI_Comm comm, int color, int key, MPI_Comm& newcomm) {
  newcomm = MPI_COMM_NULL;
  const Comm& parent = comm_of(comm);
  if (color < 0 && color != MPI_UNDEFINED) {
    fail_value(MPI_ERR_ARG, "the color", color, "must be MPI_UNDEFINED or not negative");
  }
  publish_comm(split_comm(parent, color, key), parent, newcomm);
}

void api::Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm& newcomm) {
  newcomm = MPI_COMM_NULL;
  const Comm& parent = comm_of(comm);
  const std::vector<int> ranks = ranks_in(parent, group);
  const auto own = std::ranges::find(ranks, parent.rank);
  int color = MPI_UNDEFINED;
  // The ranks of an intracommunicator may pass disjoint groups, which their first members name.
  if (own != ranks.end()) color = parent.is_inter() ? 0 : ranks.front();
  const Ref<Comm> made = split_comm(parent, color, static_cast<int>(own - ranks.begin()));
  if (made) check_members(*made, group);
  publish_comm(made, parent, newcomm);
}

void api::Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm& newcomm) {
  newcomm = MPI_COMM_NULL;
  const Comm& parent = intracomm_of(comm);
  checked_tag(tag);
  const std::vector<int> ranks = ranks_in(parent, group);
  ringrun_comm* native = nullptr;
  if (std::ranges::count(ranks, parent.rank) > 0) {
    check_room_for_comm();
    check(ringrun_comm_subset(parent.native, ranks.data(), std::ssize(ranks), tag, &native));
  }
  publish_comm(comm_around(native), parent, newcomm);
}

void api::Comm_create_from_group(MPI_Group group, const char* stringtag, MPI_Info info,
                                 MPI_Errhandler errhandler, MPI_Comm& newcomm) {
  newcomm = MPI_COMM_NULL;
  ErrorHandler handler = checked_error_handler(errhandler, Kind::comm);
  if (own_rank_in(group) == MPI_UNDEFINED) return;
  publish_from_group(form_comm(members_of(group), key_of_tag(stringtag)), group, info,
                     std::move(handler), newcomm);
}

void api::Intercomm_create_from_groups(MPI_Group local_group, int local_leader,
                                       MPI_Group remote_group, int remote_leader,
                                       const char* stringtag, MPI_Info info,
                                       MPI_Errhandler errhandler, MPI_Comm& newintercomm) {
  newintercomm = MPI_COMM_NULL;
  ErrorHandler handler = checked_error_handler(errhandler, Kind::comm);
  if (members_of(local_group).empty() || members_of(remote_group).empty()) return;
  const int own_rank = own_rank_in(local_group);
  if (own_rank == MPI_UNDEFINED) fail(MPI_ERR_GROUP, "this rank is not in the local group");
  check_leader(local_group, local_leader, "the local leader");
  if (own_rank == local_leader) check_leader(remote_group, remote_leader, "the remote leader");
  publish_from_group(
      form_intercomm(members_of(local_group), members_of(remote_group), key_of_tag(stringtag)),
      local_group, info, std::move(handler), newintercomm);
}

void api::Intercomm_create(MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm,
                           int remote_leader, int tag, MPI_Comm& newintercomm) {
  newintercomm = MPI_COMM_NULL;
  const Comm& local = intracomm_of(local_comm);
  Bridge bridge;
  if (checked_rank(local, local_leader, "the local leader") == local.rank) {
    const Comm& peers = comm_of(peer_comm);
    bridge = {&peers, native_peer(peers, remote_leader, "the remote leader"), checked_tag(tag)};
  }
  publish_comm(join_over_bridge(local, local_leader, bridge), local, newintercomm);
}

void api::Intercomm_merge(MPI_Comm intercomm, int high, MPI_Comm& newintracomm) {
  newintracomm = MPI_COMM_NULL;
  const Comm& parent = comm_of(intercomm);
  if (!parent.is_inter()) fail(MPI_ERR_COMM, "only an intercommunicator can be merged");
  publish_comm(merge_groups(parent, high != 0 ? 1 : 0), parent, newintracomm);
}

void api::Comm_free(MPI_Comm& comm) {
  Comm& target = comm_of(comm);
  refuse_in_operator();
  if (target.is_predefined())
    fail(MPI_ERR_COMM, "MPI_COMM_WORLD and MPI_COMM_SELF cannot be freed");
  // A callback may clear the variable that holds the handle.
  MPI_Comm handle = comm;
  target.attributes.remove_all(handle);
  if (handle == environment.parent) environment.parent = MPI_COMM_NULL;
  free_handle<Comm>(handle, MPI_COMM_NULL);
  comm = MPI_COMM_NULL;
}

}  // namespace ringrun::detail::mpi
