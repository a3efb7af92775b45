#include "bindings/mpi/communicators/formation.hpp"

#include <algorithm>
#include <span>

#include "bindings/mpi/communicators/introductions.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "runtime/api/boundary.hpp"
#include "runtime/other_worlds.hpp"

namespace ringrun::detail::mpi {
namespace {

// What a leader tells the other leader, and then its own group.
struct Introduction {
  ContextId whole;
  ContextId group;
  std::uint64_t member_count = 0;
  std::uint64_t spans_worlds = 0;  // then world ranks mean nothing to the other group
  Interruption interruption{};     // of the leaders' talk
  std::uint32_t unused = 0;        // so that no padding is sent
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
  start_message(runtime, receive, false, peer);
  start_message(runtime, send, true, peer);
  await_message(runtime, {&receive, false, peer});
  await_message(runtime, {&send, true, peer});
  receive.throw_if_interrupted();
  send.throw_if_interrupted();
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

bool has_outsider(const std::vector<int>& processes) {
  const Wiring& wiring = running_runtime()->wiring();
  return std::ranges::any_of(processes, [&](int process) { return wiring.is_outsider(process); });
}

Ref<Comm> meet_over_bridge(const Comm& local, int leader, const Bridge& bridge) {
  ringrun_runtime& runtime = local.native->runtime;
  bool is_in_this_job = false;
  runtime.with_engine([&] {
    is_in_this_job =
        local.rank == leader &&
        runtime.other_worlds().is_in_this_job(ringrun_world_rank(bridge.comm->native, bridge.peer));
  });
  const auto trade = [&](std::string greeting) {
    std::string answer;
    runtime.with_engine([&] {
      std::uint64_t sent_bytes = greeting.size();
      std::uint64_t answer_bytes = 0;
      swap_with_leader(bridge, bytes_in(&sent_bytes), bytes_in(&answer_bytes));
      answer.resize(answer_bytes);
      swap_with_leader(bridge, bytes_in(greeting.data(), sent_bytes),
                       bytes_in(answer.data(), answer_bytes));
    });
    return answer;
  };
  return meet_other_group(local, leader, trade, is_in_this_job);
}

// Both groups put the two in the same order.
std::vector<int> members_of_both(const std::vector<int>& local, const std::vector<int>& remote) {
  if (std::ranges::count(translate_ranks(local, remote), MPI_UNDEFINED) < std::ssize(remote)) {
    fail(MPI_ERR_COMM, "the two groups of an intercommunicator must have no member in common");
  }
  bool is_local_first = local < remote;
  if (has_outsider({local.front(), remote.front()})) {
    ringrun_runtime& runtime = *running_runtime();
    runtime.with_engine(
        [&] { is_local_first = runtime.other_worlds().precedes(local.front(), remote.front()); });
  }
  std::vector<int> members = is_local_first ? local : remote;
  const std::vector<int>& second = is_local_first ? remote : local;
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
  tie_to(both, *both.local);
}

void check_room_for_comm() {
  if (!has_room_for_comm()) fail_no_room_for_comm(running_runtime()->session().rank());
}

Ref<Comm> form_comm(std::vector<int> world_ranks, std::uint64_t key) {
  check_room_for_comm();
  ringrun_comm* native = nullptr;
  if (has_outsider(world_ranks)) {
    ringrun_runtime& runtime = *running_runtime();
    runtime.with_engine([&] {
      const ContextId id{.context = runtime.other_worlds().derive_context(world_ranks, key)};
      native = &runtime.add_communicator(id, std::move(world_ranks));
    });
    return comm_around(native);
  }
  // The tag covers the members, so that one leader's different groups are not confused.
  for (const int member : world_ranks) key = mix(key, member);
  const auto tag = static_cast<int>(key >> 33);
  Runtime& runtime = *running_runtime();
  runtime.with_engine([&] {
    native = &form_subset(runtime.world(), std::move(world_ranks), tag, MessageSpace::groups);
  });
  return comm_around(native);
}

Ref<Comm> form_intercomm(const std::vector<int>& local, const std::vector<int>& remote,
                         std::uint64_t key) {
  Ref<Comm> both = form_comm(members_of_both(local, remote), key);
  divide(*both, form_comm(local, key));
  return both;
}

Ref<Comm> add_intercomm(const ContextId& whole, const ContextId& group, std::vector<int> local,
                        const std::vector<int>& remote) {
  ringrun_runtime& runtime = *running_runtime();
  std::vector<int> all = members_of_both(local, remote);
  ringrun_comm* native = nullptr;
  ringrun_comm* local_native = nullptr;
  runtime.with_engine([&] {
    native = &runtime.add_communicator(whole, std::move(all));
    local_native = &runtime.add_communicator(group, std::move(local));
  });
  Ref<Comm> both = comm_around(native);
  divide(*both, comm_around(local_native));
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
  const auto talk_to_other_leader = [&] {
    const int other_leader = ringrun_world_rank(bridge.comm->native, bridge.peer);
    Introduction own{.whole = runtime.propose_context_id(),
                     .member_count = members.size(),
                     .spans_worlds = local.native->spans_worlds || has_outsider({other_leader})};
    swap_with_leader(bridge, bytes_in(&own), bytes_in(&news));
    news.spans_worlds |= own.spans_worlds;
    if (news.spans_worlds == 0) {
      remote.resize(news.member_count);
      swap_with_leader(bridge, bytes_in(members.data(), members.size()),
                       bytes_in(remote.data(), remote.size()));
    }
    if (members < remote) news.whole = own.whole;
    if (news.spans_worlds == 0) news.group = runtime.propose_context_id();
  };
  runtime.with_engine([&] {
    try {
      if (local.rank == leader) talk_to_other_leader();
    } catch (const Interrupted& error) {
      news.interruption = Interruption::behind(error);
    }
    tell_group(local, leader, bytes_in(&news));
    news.interruption.throw_if_any();
    if (news.spans_worlds != 0) return;
    remote.resize(news.member_count);
    tell_group(local, leader, bytes_in(remote.data(), remote.size()));
  });
  if (news.spans_worlds != 0) return meet_over_bridge(local, leader, bridge);
  return add_intercomm(news.whole, news.group, std::move(members), remote);
}

void publish_comm(const Ref<Comm>& made, const Comm& parent, MPI_Comm& result) {
  result = MPI_COMM_NULL;
  if (!made) return;
  made->session = parent.session;
  made->error_handler.set(parent.error_handler.get());
  made.publish(result);
}

}  // namespace ringrun::detail::mpi
