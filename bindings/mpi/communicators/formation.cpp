#include "bindings/mpi/communicators/formation.hpp"

#include <algorithm>

#include "bindings/mpi/core/environment.hpp"
#include "runtime/api/boundary.hpp"

namespace ringrun::detail::mpi {
namespace {

// Turns a communicator of two groups, one after the other, into their intercommunicator.
void divide(Comm& both, Ref<Comm> local) {
  const bool local_is_first = both.rank == local->rank;
  both.first_peer = local_is_first ? local->size : 0;
  both.peer_count = both.size - local->size;
  both.rank = local->rank;
  both.size = local->size;
  both.local = std::move(local);
}

Ref<Comm> split_native(ringrun_comm* parent, int color, int key) {
  ringrun_comm* part = nullptr;
  check(ringrun_comm_split(parent, color, key, &part));
  return comm_around(part);
}

Ref<Comm> split_intercomm(const Comm& parent, int color, int key) {
  std::vector<int> colors(parent.size + parent.peer_count);
  check(ringrun_all_gather(parent.native, &color, colors.data(), sizeof color, nullptr));
  const auto remote = colors.begin() + parent.first_peer;
  if (std::count(remote, remote + parent.peer_count, color) == 0) color = MPI_UNDEFINED;
  Ref<Comm> local = split_native(parent.local->native, color, key);
  // The groups keep their order, and so the second's keys start above all of the first's.
  const int offset = parent.first_peer == 0 ? parent.peer_count : 0;
  Ref<Comm> both = split_native(parent.native, color, local ? offset + local->rank : 0);
  if (both) divide(*both, std::move(local));
  return both;
}

}  // namespace

Ref<Comm> comm_around(ringrun_comm* native) {
  if (native == nullptr) return {};
  auto comm = Ref<Comm>::create();
  comm->attach(native);
  return comm;
}

Ref<Comm> form_comm(std::vector<int> world_ranks, std::uint64_t key) {
  ringrun_runtime& runtime = *running_runtime();
  ringrun_comm* native = nullptr;
  // The tag covers the members, so that one leader's different groups are not confused.
  for (const int member : world_ranks) key = mix(key, member);
  const auto tag = static_cast<int>(key >> 33);
  check(ringrun_comm_subset(&runtime.world(), world_ranks.data(), std::ssize(world_ranks), tag,
                            &native));
  return comm_around(native);
}

Ref<Comm> form_intercomm(const std::vector<int>& local, const std::vector<int>& remote,
                         std::uint64_t key) {
  if (std::ranges::count(translate_ranks(local, remote), MPI_UNDEFINED) < std::ssize(remote)) {
    fail(MPI_ERR_COMM, "the two groups of an intercommunicator must have no member in common");
  }
  std::vector<int> members = std::min(local, remote);
  const std::vector<int>& second = std::max(local, remote);
  members.insert(members.end(), second.begin(), second.end());
  Ref<Comm> both = form_comm(std::move(members), key);
  divide(*both, form_comm(local, key));
  return both;
}

Ref<Comm> split_comm(const Comm& parent, int color, int key) {
  return parent.is_inter() ? split_intercomm(parent, color, key)
                           : split_native(parent.native, color, key);
}

Task duplicate_ranks(const Comm& parent, Comm& copy) {
  // The broadcasts begin at once, and so keep their place among the collectives.
  struct {
    ContextId whole;
    ContextId group;
  } ids;
  ringrun_runtime& runtime = parent.native->runtime;
  const bool is_first = ringrun_rank(parent.native) == 0;
  runtime.with_engine([&] {
    if (is_first) ids.whole = runtime.propose_context_id();
    if (parent.is_inter() && parent.rank == 0) ids.group = runtime.propose_context_id();
  });
  ringrun_request* whole = nullptr;
  ringrun_request* group = nullptr;
  check(ringrun_broadcast(parent.native, &ids.whole, sizeof ids.whole, 0, &whole));
  if (parent.is_inter()) {
    check(ringrun_broadcast(parent.local->native, &ids.group, sizeof ids.group, 0, &group));
    co_await completion_of(group);
  }
  co_await completion_of(whole);

  const auto add = [&runtime](const ContextId& id, const Comm& like) {
    ringrun_comm* added = nullptr;
    runtime.with_engine(
        [&] { added = &runtime.add_communicator(id, like.native->engine.group().world_ranks); });
    return added;
  };
  copy.attach(add(ids.whole, parent));
  if (parent.is_inter()) divide(copy, comm_around(add(ids.group, *parent.local)));
}

void publish_comm(const Ref<Comm>& made, const Comm& parent, MPI_Comm& result) {
  result = MPI_COMM_NULL;
  if (!made) return;
  made->session = parent.session;
  made->error_handler.set(parent.error_handler.get());
  made.publish(result);
}

}  // namespace ringrun::detail::mpi
