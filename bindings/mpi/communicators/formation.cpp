#include "bindings/mpi/communicators/formation.hpp"

#include <algorithm>
#include <span>

#include "bindings/mpi/core/environment.hpp"
#include "runtime/api/boundary.hpp"

namespace ringrun::detail::mpi {
namespace {

// What a leader tells the other leader, and then its own group.
struct Introduction {
  ContextId whole;
  ContextId group;
  std::uint64_t member_count = 0;
};

// These two need the engine's lock.
void swap_with_leader(const Bridge& bridge, std::span<std::byte> sent,
                      std::span<std::byte> received) {
  ringrun_runtime& runtime = bridge.comm->native->runtime;
  const Group& group = bridge.comm->native->engine.group();
  const std::uint64_t context = context_in(MessageSpace::leaders, group.context);
  const int peer = group.world_ranks[bridge.peer];
  TaggedRequest send{context, group.rank, bridge.tag, sent.data(), sent.size()};
  TaggedRequest receive{context, bridge.peer, bridge.tag, received.data(), received.size()};
  runtime.messenger().matcher().post(receive);
  start_message(runtime, send, true, peer);
  await_message(runtime, {&receive, false, peer});
  await_message(runtime, {&send, true, peer});
}

void tell_group(const Comm& local, int leader, std::span<std::byte> news) {
  Operation broadcast{{.collective = Collective::broadcast,
                       .root = leader,
                       .input = news.data(),
                       .output = news.data(),
                       .count = news.size(),
                       .element_name = "remote group"}};
  run_to_end(*local.native, broadcast);
}

template <typename Value>
std::span<std::byte> bytes_in(Value* values, std::size_t count = 1) {
  return std::as_writable_bytes(std::span(values, count));
}

// Both groups put the two in the same order.
std::vector<int> members_of_both(const std::vector<int>& local, const std::vector<int>& remote) {
  if (std::ranges::count(translate_ranks(local, remote), MPI_UNDEFINED) < std::ssize(remote)) {
    fail(MPI_ERR_COMM, "the two groups of an intercommunicator must have no member in common");
  }
  std::vector<int> members = std::min(local, remote);
  const std::vector<int>& second = std::max(local, remote);
  members.insert(members.end(), second.begin(), second.end());
  return members;
}

}  // namespace

Ref<Comm> comm_around(ringrun_comm* native) {
  if (native == nullptr) return {};
  auto comm = Ref<Comm>::create();
  comm->attach(native);
  return comm;
}

void divide(Comm& both, Ref<Comm> local) {
  const bool local_is_first = both.rank == local->rank;
  both.first_peer = local_is_first ? local->size : 0;
  both.peer_count = both.size - local->size;
  both.rank = local->rank;
  both.size = local->size;
  both.local = std::move(local);
}

void check_room_for_comm() {
  if (!has_room_for_comm()) fail_no_room_for_comm(running_runtime()->session().rank());
}

Ref<Comm> form_comm(std::vector<int> world_ranks, std::uint64_t key) {
  check_room_for_comm();
  ringrun_comm* native = nullptr;
  // The tag covers the members, so that one leader's different groups are not confused.
  for (const int member : world_ranks) key = mix(key, member);
  const auto tag = static_cast<int>(key >> 33);
  check(ringrun_comm_subset(ringrun_world(running_runtime()), world_ranks.data(),
                            std::ssize(world_ranks), tag, &native));
  return comm_around(native);
}

Ref<Comm> form_intercomm(const std::vector<int>& local, const std::vector<int>& remote,
                         std::uint64_t key) {
  Ref<Comm> both = form_comm(members_of_both(local, remote), key);
  divide(*both, form_comm(local, key));
  return both;
}

// Everything travels on `local` and the bridge, so calls of other threads cannot be confused with
// it.
Ref<Comm> join_over_bridge(const Comm& local, int leader, const Bridge& bridge) {
  check_room_for_comm();
  ringrun_runtime& runtime = local.native->runtime;
  std::vector<int> members = members_of(local);
  std::vector<int> remote;
  Introduction news;
  runtime.with_engine([&] {
    if (local.rank == leader) {
      Introduction own{.whole = runtime.propose_context_id(), .member_count = members.size()};
      swap_with_leader(bridge, bytes_in(&own), bytes_in(&news));
      remote.resize(news.member_count);
      swap_with_leader(bridge, bytes_in(members.data(), members.size()),
                       bytes_in(remote.data(), remote.size()));
      if (members < remote) {
        news.whole = own.whole;
      } else {
        runtime.withdraw_context_id(own.whole);
      }
      news.group = runtime.propose_context_id();
    }
    tell_group(local, leader, bytes_in(&news));
    remote.resize(news.member_count);
    tell_group(local, leader, bytes_in(remote.data(), remote.size()));
  });
  std::vector<int> all = members_of_both(members, remote);
  ringrun_comm* whole = nullptr;
  ringrun_comm* group = nullptr;
  runtime.with_engine([&] {
    whole = &runtime.add_communicator(news.whole, std::move(all));
    group = &runtime.add_communicator(news.group, std::move(members));
  });
  Ref<Comm> both = comm_around(whole);
  divide(*both, comm_around(group));
  return both;
}

void publish_comm(const Ref<Comm>& made, const Comm& parent, MPI_Comm& result) {
  result = MPI_COMM_NULL;
  if (!made) return;
  made->session = parent.session;
  made->error_handler.set(parent.error_handler.get());
  made.publish(result);
}

}  // namespace ringrun::detail::mpi
