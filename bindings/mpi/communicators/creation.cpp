// The functions that make and free communicators.
#include <algorithm>

#include "bindings/mpi/communicators/api.hpp"
#include "bindings/mpi/communicators/formation.hpp"
#include "bindings/mpi/communicators/hints.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/requests/request.hpp"

namespace ringrun::detail::mpi {
namespace {

// A duplicate without its ranks. The standard has the rest copied when the call is made.
Ref<Comm> begin_duplicate(Comm& comm, MPI_Info info) {
  refuse_in_operator();
  auto copy = Ref<Comm>::create();
  copy->topology = comm.topology;
  apply_hints(*copy, info);
  comm.attributes.copy_to(comm.handle(), copy->attributes, copy->handle());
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

bool has_this_rank(MPI_Group group) {
  return std::ranges::count(members_of(group), ringrun_rank(ringrun_world(running_runtime()))) > 0;
}

void publish_from_group(const Ref<Comm>& made, MPI_Group group, MPI_Info info, ErrorHandler handler,
                        MPI_Comm& result) {
  made->session = group_of(group).session;
  made->error_handler.set(std::move(handler));
  apply_hints(*made, info);
  made.publish(result);
}

// What a leader learns from the other.
std::vector<int> exchange_members(const Comm& bridge, int peer, int tag,
                                  const std::vector<int>& own) {
  ringrun_request* send = nullptr;
  check(ringrun_send(bridge.native, own.data(), own.size() * sizeof(int), peer, tag, &send));
  ringrun_envelope envelope{};
  check(ringrun_probe(bridge.native, peer, tag, nullptr, &envelope));
  std::vector<int> members(envelope.bytes / sizeof(int));
  check(ringrun_recv(bridge.native, members.data(), members.size() * sizeof(int), peer, tag,
                     nullptr, nullptr));
  check(ringrun_wait(send, nullptr));
  return members;
}

}  // namespace

void api::Comm_dup(MPI_Comm comm, MPI_Comm& newcomm) {
  Comm_dup_with_info(comm, MPI_INFO_NULL, newcomm);
}

void api::Comm_dup_with_info(MPI_Comm handle, MPI_Info info, MPI_Comm& newcomm) {
  Comm& comm = comm_of(handle);
  newcomm = MPI_COMM_NULL;
  const Ref<Comm> copy = begin_duplicate(comm, info);
  run_task(duplicate_ranks(comm, *copy));
  publish_comm(copy, comm, newcomm);
}

void api::Comm_idup(MPI_Comm comm, MPI_Comm& newcomm, MPI_Request& request) {
  Comm_idup_with_info(comm, MPI_INFO_NULL, newcomm, request);
}

void api::Comm_idup_with_info(MPI_Comm handle, MPI_Info info, MPI_Comm& newcomm,
                              MPI_Request& result) {
  Comm& comm = comm_of(handle);
  const Ref<Comm> copy = begin_duplicate(comm, info);
  publish_request(comm, result,
                  [&](Request& request) { request.start(duplicate_later(request.comm, copy)); });
  publish_comm(copy, comm, newcomm);
}

void api::Comm_split(MPI_Comm comm, int color, int key, MPI_Comm& newcomm) {
  const Comm& parent = comm_of(comm);
  if (color < 0 && color != MPI_UNDEFINED) {
    fail_value(MPI_ERR_ARG, "the color", color, "must be MPI_UNDEFINED or not negative");
  }
  publish_comm(split_comm(parent, color, key), parent, newcomm);
}

void api::Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm& newcomm) {
  const Comm& parent = comm_of(comm);
  const std::vector<int> ranks = ranks_in(parent, group);
  const auto own = std::ranges::find(ranks, parent.rank);
  int color = MPI_UNDEFINED;
  // The ranks of an intracommunicator may pass disjoint groups, which their first members name.
  if (own != ranks.end()) color = parent.is_inter() ? 0 : ranks.front();
  publish_comm(split_comm(parent, color, static_cast<int>(own - ranks.begin())), parent, newcomm);
}

void api::Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm& newcomm) {
  const Comm& parent = intracomm_of(comm);
  checked_tag(tag);
  const std::vector<int> ranks = ranks_in(parent, group);
  ringrun_comm* native = nullptr;
  if (std::ranges::count(ranks, parent.rank) > 0) {
    check(ringrun_comm_subset(parent.native, ranks.data(), std::ssize(ranks), tag, &native));
  }
  publish_comm(comm_around(native), parent, newcomm);
}

void api::Comm_create_from_group(MPI_Group group, const char* stringtag, MPI_Info info,
                                 MPI_Errhandler errhandler, MPI_Comm& newcomm) {
  ErrorHandler handler = checked_error_handler(errhandler, Kind::comm);
  newcomm = MPI_COMM_NULL;
  if (!has_this_rank(group)) return;
  publish_from_group(form_comm(members_of(group), key_of_tag(stringtag)), group, info,
                     std::move(handler), newcomm);
}

void api::Intercomm_create_from_groups(MPI_Group local_group, int /*local_leader*/,
                                       MPI_Group remote_group, int /*remote_leader*/,
                                       const char* stringtag, MPI_Info info,
                                       MPI_Errhandler errhandler, MPI_Comm& newintercomm) {
  ErrorHandler handler = checked_error_handler(errhandler, Kind::comm);
  newintercomm = MPI_COMM_NULL;
  if (members_of(local_group).empty() || members_of(remote_group).empty()) return;
  if (!has_this_rank(local_group)) fail(MPI_ERR_GROUP, "this rank is not in the local group");
  publish_from_group(
      form_intercomm(members_of(local_group), members_of(remote_group), key_of_tag(stringtag)),
      local_group, info, std::move(handler), newintercomm);
}

void api::Intercomm_create(MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm,
                           int remote_leader, int tag, MPI_Comm& newintercomm) {
  const Comm& local = intracomm_of(local_comm);
  const std::vector<int> members = members_of(local);
  std::vector<int> remote;
  // Only the leaders' tags need be right.
  struct {
    int tag;
    int remote_size;
  } news{tag, 0};
  if (checked_rank(local, local_leader, "the local leader") == local.rank) {
    const Comm& bridge = comm_of(peer_comm);
    remote = exchange_members(bridge, native_peer(bridge, remote_leader, "the remote leader"),
                              checked_tag(tag), members);
    news.remote_size = std::ssize(remote);
  }
  check(ringrun_broadcast(local.native, &news, sizeof news, local_leader, nullptr));
  remote.resize(news.remote_size);
  check(ringrun_broadcast(local.native, remote.data(), remote.size() * sizeof(int), local_leader,
                          nullptr));
  publish_comm(form_intercomm(members, remote, news.tag), local, newintercomm);
}

void api::Intercomm_merge(MPI_Comm intercomm, int high, MPI_Comm& newintracomm) {
  const Comm& parent = comm_of(intercomm);
  if (!parent.is_inter()) fail(MPI_ERR_COMM, "only an intercommunicator can be merged");
  ringrun_comm* native = nullptr;
  check(ringrun_comm_split(parent.native, 0, high != 0 ? 1 : 0, &native));
  publish_comm(comm_around(native), parent, newintracomm);
}

void api::Comm_free(MPI_Comm& comm) {
  Comm& target = comm_of(comm);
  refuse_in_operator();
  if (!target.is_predefined()) target.attributes.remove_all(comm);
  free_handle<Comm>(comm, MPI_COMM_NULL);
}

}  // namespace ringrun::detail::mpi
