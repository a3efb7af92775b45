#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <numeric>

#include "collectives/call_name.hpp"
#include "runtime/api/boundary.hpp"
#include "runtime/private_api.h"

using namespace ringrun::detail;

namespace {

struct SplitEntry {
  std::int32_t color;
  std::int32_t key;
  ContextId context_id;
};

bool has_rank(const ringrun_comm* comm, int rank) {
  return comm != nullptr && rank >= 0 && rank < comm->engine.size();
}

ringrun_comm* split_by_color(ringrun_comm& parent, int color, int key) {
  const Group& group = parent.engine.group();
  const SplitEntry own{color, key, parent.runtime.propose_context_id()};
  std::vector<SplitEntry> all(group.size());
  Operation gathering{{.collective = Collective::all_gather,
                       .input = reinterpret_cast<const std::byte*>(&own),
                       .output = reinterpret_cast<std::byte*>(all.data()),
                       .count = sizeof own}};
  run_to_end(parent, gathering);
  std::vector<int> members;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (all[rank].color == color) members.push_back(rank);
  }
  std::ranges::stable_sort(members, {}, [&all](int rank) { return all[rank].key; });
  if (color < 0) return nullptr;
  const ContextId context_id = all[members.front()].context_id;
  for (int& member : members) member = group.world_ranks[member];
  return &parent.runtime.add_communicator(context_id, std::move(members));
}

ringrun_status split_checked(ringrun_comm* comm, int color, int key, ringrun_comm** part,
                             std::string_view call) {
  if (TracedCall::is_wanted())
    return call_traced(call, {}, split_checked, comm, color, key, part, call);
  return guarded([&] {
    required(part, call, "place for the result");
    Runtime& runtime = required(comm, call, "communicator").runtime;
    runtime.with_engine([&] { *part = split_by_color(*comm, color, key); });
  });
}

[[noreturn]] void refuse_other_members(int world_rank) {
  const char* function = CallName::current() != nullptr ? CallName::current() : "comm_subset";
  throw Error(Fault::mismatch, fmt::format("the two gave {} different members", function),
              "all members must list the same ranks in the same order", world_rank);
}

// A member that is lost cuts off its part of the tree, and those above it may have given up.
void await_subsets_news(Runtime& runtime, TaggedRequest& receive, int source,
                        const std::vector<int>& world_ranks) {
  Messenger& messenger = runtime.messenger();
  start_message(runtime, receive, false, source);
  std::size_t losses_seen = 0;
  const auto is_over = [&] {
    const std::vector<int>& lost = runtime.recovery().lost_ranks();
    for (; losses_seen < lost.size(); ++losses_seen) {
      if (std::ranges::count(world_ranks, lost[losses_seen]) > 0)
        messenger.matcher().withdraw(receive, Interruption::loss_of(lost[losses_seen]));
    }
    return receive.done;
  };
  wait_until(runtime.loop(), runtime.journal(), is_over, [&] {
    return describe_wait({&receive, false, source}, runtime.journal());
  });
  receive.throw_if_interrupted();
}

}  // namespace

// The first member's context id goes down a binomial tree, so that no rank needs many links.
ringrun_comm& ringrun::detail::form_subset(ringrun_comm& parent, std::vector<int> members, int tag,
                                           MessageSpace space) {
  const Group& group = parent.engine.group();
  ringrun_runtime& runtime = parent.runtime;
  // The first member receives nothing, and so would not notice.
  if (space == MessageSpace::subset && parent.engine.interruption().is_revocation())
    parent.engine.interruption().throw_if_any();
  const std::size_t own = std::ranges::find(members, group.rank) - members.begin();
  const std::uint64_t digest =
      std::accumulate(members.begin(), members.end(), std::uint64_t{0}, mix);
  struct {
    ContextId context_id;
    std::uint64_t digest_of_members;
  } news{own == 0 ? runtime.propose_context_id() : ContextId{}, digest};
  // A loss ends this call early on some members, whose next one must then match nothing of it.
  if (runtime.options().continues_on_failure) tag = static_cast<int>(mix(digest, tag) >> 33);
  const auto message_from = [&](int source) {
    return TaggedRequest{.context = context_in(space, group.context),
                         .source = source,
                         .tag = tag,
                         .data = reinterpret_cast<std::byte*>(&news),
                         .bytes = sizeof news};
  };
  const int source = members[own - std::bit_floor(own)];
  for (int& member : members) member = group.world_ranks[member];
  if (own != 0) {
    TaggedRequest receive = message_from(source);
    await_subsets_news(runtime, receive, group.world_ranks[source], members);
    if (news.digest_of_members != digest) refuse_other_members(group.world_ranks[source]);
  }
  std::deque<TaggedRequest> sends;
  std::vector<MessageWait> waits;
  for (std::size_t step = std::bit_ceil(own + 1); own + step < members.size(); step *= 2) {
    start_message(runtime, sends.emplace_back(message_from(group.rank)), true, members[own + step]);
    waits.push_back({&sends.back(), true, members[own + step]});
  }
  for (const MessageWait& wait : waits) await_message(runtime, wait);
  return runtime.add_communicator(news.context_id, std::move(members));
}

ringrun_comm* ringrun_world(ringrun_runtime* runtime) {
  return runtime != nullptr ? &runtime->world() : nullptr;
}
int ringrun_rank(const ringrun_comm* comm) { return comm != nullptr ? comm->engine.rank() : -1; }
int ringrun_size(const ringrun_comm* comm) { return comm != nullptr ? comm->engine.size() : -1; }

int ringrun_world_rank(const ringrun_comm* comm, int rank) {
  return has_rank(comm, rank) ? comm->engine.group().world_ranks[rank] : -1;
}

int ringrun_host_index(const ringrun_comm* comm, int rank) {
  return has_rank(comm, rank) ? comm->engine.group().host_of_rank[rank] : -1;
}

ringrun_status ringrun_comm_split(ringrun_comm* comm, int color, int key, ringrun_comm** part) {
  return split_checked(comm, color, key, part, "comm_split");
}

ringrun_status ringrun_comm_duplicate(ringrun_comm* comm, ringrun_comm** copy) {
  return split_checked(comm, 0, 0, copy, "comm_duplicate");
}

ringrun_status ringrun_comm_subset(ringrun_comm* comm, const int* ranks, int count, int tag,
                                   ringrun_comm** subset) {
  if (TracedCall::is_wanted())
    return call_traced("comm_subset", {}, ringrun_comm_subset, comm, ranks, count, tag, subset);
  return guarded([&] {
    constexpr std::string_view kCall = "comm_subset";
    required(comm, kCall, "communicator");
    required(ranks, kCall, "list of ranks");
    required(subset, kCall, "place for the result");
    check_tag(tag, kCall);
    std::vector<int> members(ranks, ranks + std::max(count, 0));
    std::vector<bool> is_member(comm->engine.size());
    for (const int rank : members) {
      check_rank(*comm, rank, kCall, "member");
      if (is_member[rank])
        refuse_argument(kCall, fmt::format("rank {} is listed twice", rank), "list each once");
      is_member[rank] = true;
    }
    if (!is_member[comm->engine.rank()])
      refuse_argument(kCall, "the calling rank is not in the list", "call it on members only");
    comm->runtime.with_engine(
        [&] { *subset = &form_subset(*comm, std::move(members), tag, MessageSpace::subset); });
  });
}

ringrun_status ringrun_comm_free(ringrun_comm* comm) {
  return guarded([&] {
    ringrun_runtime& runtime = required(comm, "comm_free", "communicator").runtime;
    if (comm == &runtime.world())
      refuse_argument("comm_free", "the world cannot be freed", "leave it to ringrun_finalize");
    if (!runtime.is_forked_copy()) runtime.with_engine([&] { runtime.free_communicator(*comm); });
  });
}

ringrun_status ringrun_comm_set_stream(ringrun_comm* comm, void* stream) {
  return guarded([&] {
    required(comm, "comm_set_stream", "communicator").stream = static_cast<cu::Stream>(stream);
  });
}

ringrun_status ringrun_private_last_choice(ringrun_comm* comm, ringrun_private_choice* choice) {
  return guarded([&] {
    const Runtime& runtime = required(comm, "private_last_choice", "communicator").runtime;
    Protocol protocol = runtime.options().protocol;
    if (protocol == Protocol::automatic) {
      const bool is_rendezvous =
          comm->engine.has_used_rendezvous() || comm->engine.latest_algorithm() == "direct";
      protocol = is_rendezvous ? Protocol::rendezvous : Protocol::eager;
    }
    // Both kinds of name are literals, and so end in NUL.
    *choice = {comm->engine.latest_algorithm().data(), comm->transports.c_str(),
               name_of(protocol).data(), comm->engine.has_used_rendezvous() ? 1 : 0};
  });
}

ringrun_status ringrun_private_set_algorithm(ringrun_comm* comm, const char* name) {
  return guarded([&] {
    if (name != nullptr && name != kScheduleAlgorithm) check_algorithm_name(name, "the algorithm");
    required(comm, "private_set_algorithm", "communicator")
        .engine.force_algorithm(name != nullptr ? name : "");
  });
}

void ringrun_private_mute_choice_warnings(ringrun_runtime* runtime) {
  runtime->mute_choice_warnings();
}

const char* ringrun_private_host_name(const ringrun_comm* comm, int rank) {
  return has_rank(comm, rank) && !comm->runtime.wiring().is_outsider(ringrun_world_rank(comm, rank))
             ? comm->runtime.session().host_name(ringrun_world_rank(comm, rank)).c_str()
             : "";
}
