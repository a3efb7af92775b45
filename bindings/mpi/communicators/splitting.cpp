#include "bindings/mpi/communicators/splitting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "bindings/mpi/communicators/formation.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi {
namespace {

// What each rank tells all others. An intercommunicator needs three context ids, and one from each
// rank is enough: the whole takes its first rank's, and a group takes its last rank's. A group of
// one chooses its own.
struct Wish {
  std::int64_t color = 0;
  std::int32_t key = 0;
  std::int32_t lacks_room = 0;
  std::uint64_t topology_digest = 0;
  ContextId proposal;
};

struct SplitCall {
  Wish wish;
  const char* subject;  // for verdicts, and so that no collective of the program's matches it
  bool keeps_groups = true;
};

// It begins at once, and so keeps its place among the communicator's collectives.
Task gather_wishes(ringrun_comm& parent, SplitCall& call, std::vector<Wish>& wishes) {
  Operation gathering{{.collective = Collective::all_gather,
                       .input = reinterpret_cast<const std::byte*>(&call.wish),
                       .output = reinterpret_cast<std::byte*>(wishes.data()),
                       .count = sizeof(Wish),
                       .element_name = call.subject}};
  parent.runtime.with_engine([&] {
    call.wish.proposal = parent.runtime.propose_context_id();
    parent.engine.submit(gathering, false);
    parent.runtime.messenger().flush();
  });
  Condition gathered([&gathering] { return gathering.done; },
                     [&parent] { return parent.engine.describe_wait(); });
  co_await gathered;
  gathering.interruption.throw_if_any();
}

// Of `count` ranks from `first` on, those with that color, in the order of their keys.
std::vector<int> ranks_of_color(const std::vector<Wish>& wishes, std::int64_t color, int first,
                                int count) {
  std::vector<int> ranks;
  for (int rank = first; rank < first + count && color >= 0; ++rank) {
    if (wishes[rank].color == color) ranks.push_back(rank);
  }
  std::ranges::stable_sort(ranks, {}, [&wishes](int rank) { return wishes[rank].key; });
  return ranks;
}

// Needs the engine's lock.
ringrun_comm* add_part(ringrun_comm& parent, const ContextId& id, std::vector<int> ranks) {
  for (int& rank : ranks) rank = parent.engine.group().world_ranks[rank];
  return &parent.runtime.add_communicator(id, std::move(ranks));
}

void compare_topologies(const ringrun_comm& parent, const std::vector<Wish>& wishes, int first) {
  const Group& group = parent.engine.group();
  if (wishes[group.rank].topology_digest == wishes[first].topology_digest) return;
  warn_once(
      "topologies that differ",
      fmt::format("rank {} gave {} another topology than rank {}; MPI requires the same "
                  "arguments on all ranks",
                  group.world_ranks[group.rank], CallName::current(), group.world_ranks[first]));
}

// Leaves `part` empty if this rank gets no communicator.
Task split_into(const Comm& parent, SplitCall call, Comm& part) {
  ringrun_comm& native = *parent.native;
  const int size = native.engine.size();
  const int own = native.engine.rank();
  std::vector<Wish> wishes(size);
  call.wish.lacks_room = call.wish.color >= 0 && !has_room_for_comm();
  co_await gather_wishes(native, call, wishes);
  if (const auto full = std::ranges::find(wishes, 1, &Wish::lacks_room); full != wishes.end())
    fail_no_room_for_comm(native.engine.group().world_ranks[full - wishes.begin()]);

  const bool has_groups = parent.is_inter() && call.keeps_groups;
  const int boundary = !has_groups ? size : own == parent.rank ? parent.size : parent.peer_count;
  const std::vector<int> first = ranks_of_color(wishes, call.wish.color, 0, boundary);
  const std::vector<int> second =
      ranks_of_color(wishes, call.wish.color, boundary, size - boundary);
  const std::vector<int>& group = own < boundary ? first : second;
  const bool gets_part = !first.empty() && (!has_groups || !second.empty());
  ringrun_comm* whole = nullptr;
  ringrun_comm* local = nullptr;
  native.runtime.with_engine([&] {
    if (!gets_part) return;
    std::vector<int> members = first;
    members.insert(members.end(), second.begin(), second.end());
    whole = add_part(native, wishes[first.front()].proposal, std::move(members));
    if (!has_groups) return;
    const bool is_taken = group.back() == first.front();
    local = add_part(native,
                     is_taken ? native.runtime.propose_context_id() : wishes[group.back()].proposal,
                     group);
  });
  if (!gets_part) co_return;
  part.attach(whole);
  if (has_groups) divide(part, comm_around(local));
  compare_topologies(native, wishes, first.front());
}

Ref<Comm> run_split(const Comm& parent, const SplitCall& call) {
  auto part = Ref<Comm>::create();
  run_task(split_into(parent, call, *part));
  return part->native != nullptr ? part : Ref<Comm>();
}

}  // namespace

Ref<Comm> split_comm(const Comm& parent, std::int64_t color, int key,
                     std::uint64_t topology_digest) {
  return run_split(parent, {.wish{.color = color, .key = key, .topology_digest = topology_digest},
                            .subject = "color and key"});
}

Ref<Comm> merge_groups(const Comm& intercomm, int key) {
  return run_split(intercomm, {.wish{0, key}, .subject = "order of groups", .keeps_groups = false});
}

Task duplicate_ranks(const Comm& parent, Comm& copy) {
  return split_into(parent, {.subject = "context"}, copy);
}

}  // namespace ringrun::detail::mpi
