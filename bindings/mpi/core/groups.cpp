#include "bindings/mpi/core/groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "bindings/mpi/core/api.hpp"
#include "bindings/mpi/core/environment.hpp"

namespace ringrun::detail::mpi {
namespace {

using Ranks = std::vector<int>;

// Those of `candidates` that are in `members`, or those that are not.
Ranks filter_members(const Ranks& candidates, const Ranks& members, bool keep_members) {
  const Ranks ranks = translate_ranks(members, candidates);
  Ranks kept;
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    if ((ranks[index] != MPI_UNDEFINED) == keep_members) kept.push_back(candidates[index]);
  }
  return kept;
}

Ranks union_of(Ranks first, const Ranks& second) {
  std::ranges::copy(filter_members(second, first, false), std::back_inserter(first));
  return first;
}

int member_at(const Ranks& members, MPI_Count rank) {
  if (rank < 0 || rank >= std::ssize(members)) {
    fail_rank(MPI_ERR_RANK, "a rank", static_cast<int>(rank), static_cast<int>(members.size()));
  }
  return members[rank];
}

std::size_t checked_size(int count) {
  if (count < 0) fail_value(MPI_ERR_ARG, "n", count, "must not be negative");
  return count;
}

// Picks members of a group by rank, each at most once.
class Selection {
 public:
  explicit Selection(MPI_Group group) : members_(members_of(group)), taken_(members_.size()) {}

  Selection& add_ranks(int count, CountArray ranks) {
    for (std::size_t index = 0; index < checked_size(count); ++index) add(ranks[index]);
    return *this;
  }

  Selection& add_ranges(int count, const RankRange* ranges) {
    for (std::size_t index = 0; index < checked_size(count); ++index) {
      const auto [first, last, stride] = ranges[index];
      if (stride == 0 || (stride > 0 ? first > last : first < last)) {
        fail_value(MPI_ERR_ARG, "a stride", stride, "must lead from the first rank to the last");
      }
      for (MPI_Count rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride) {
        add(rank);
      }
    }
    return *this;
  }

  Ranks chosen() const { return chosen_; }
  Ranks others() const { return filter_members(members_, chosen_, false); }

 private:
  void add(MPI_Count rank) {
    chosen_.push_back(member_at(members_, rank));
    if (taken_[rank]) fail_value(MPI_ERR_RANK, "a rank", rank, "was given before");
    taken_[rank] = true;
  }

  const Ranks& members_;
  std::vector<bool> taken_;
  Ranks chosen_;
};

void publish_derived(Ranks world_ranks, MPI_Group source, MPI_Group& result) {
  publish_group(std::move(world_ranks), group_of(source).session, result);
}

}  // namespace

std::string memory_kinds_of(const Ref<MpiSession>& session) {
  const std::string* kinds = (session ? session->hints : environment_hints()).find(kMemoryKindsKey);
  return kinds != nullptr ? *kinds : "";
}

int ProcessGroup::rank_of(int world_rank) const {
  const auto found = std::ranges::lower_bound(ranks_in_world_order, world_rank, {},
                                              [this](int rank) { return world_ranks[rank]; });
  const bool is_member = found != ranks_in_world_order.end() && world_ranks[*found] == world_rank;
  return is_member ? *found : MPI_UNDEFINED;
}

int own_rank_in(MPI_Group group) {
  const ringrun_comm* world = ringrun_world(running_runtime());
  return group_of(group).rank_of(ringrun_world_rank(world, ringrun_rank(world)));
}

const ProcessGroup& group_of(MPI_Group handle) {
  static const auto* const empty = new ProcessGroup;
  return handle == MPI_GROUP_EMPTY ? *empty : object_of<ProcessGroup>(handle);
}

void publish_group(Ranks world_ranks, Ref<MpiSession> session, MPI_Group& result) {
  result = MPI_GROUP_EMPTY;
  if (world_ranks.empty()) return;
  const auto group = Ref<ProcessGroup>::create();
  Ranks& order = group->ranks_in_world_order;
  order.resize(world_ranks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&world_ranks](int rank) { return world_ranks[rank]; });
  group->world_ranks = std::move(world_ranks);
  group->session = std::move(session);
  group.publish(result);
}

void fail_rank(int error_class, const char* what, int rank, int size) {
  const std::string rule = fmt::format("the ranks are 0 to {}", size - 1);
  fail_value(error_class, what, rank, rule.c_str());
}

Ranks translate_ranks(const Ranks& members, const Ranks& world_ranks) {
  std::unordered_map<int, int> rank_of;
  for (int rank = 0; rank < std::ssize(members); ++rank) rank_of[members[rank]] = rank;
  Ranks ranks;
  ranks.reserve(world_ranks.size());
  for (const int world_rank : world_ranks) {
    const auto found = rank_of.find(world_rank);
    ranks.push_back(found == rank_of.end() ? MPI_UNDEFINED : found->second);
  }
  return ranks;
}

int compare_members(const Ranks& first, const Ranks& second) {
  if (first == second) return MPI_IDENT;
  const bool same_set =
      first.size() == second.size() && filter_members(first, second, false).empty();
  return same_set ? MPI_SIMILAR : MPI_UNEQUAL;
}

void api::Group_size(MPI_Group group, int& size) { size = std::ssize(members_of(group)); }

void api::Group_rank(MPI_Group group, int& rank) { rank = own_rank_in(group); }

void api::Group_compare(MPI_Group group1, MPI_Group group2, int& result) {
  result = compare_members(members_of(group1), members_of(group2));
}

void api::Group_translate_ranks(MPI_Group group1, int n, const int* ranks1, MPI_Group group2,
                                int* ranks2) {
  const Ranks& from = members_of(group1);
  const ProcessGroup& to = group_of(group2);
  std::transform(ranks1, ranks1 + checked_size(n), ranks2, [&](int rank) {
    return rank == MPI_PROC_NULL ? MPI_PROC_NULL : to.rank_of(member_at(from, rank));
  });
}

void api::Group_incl(MPI_Group group, int n, const int* ranks, MPI_Group& result) {
  publish_derived(Selection(group).add_ranks(n, ranks).chosen(), group, result);
}

void api::Group_excl(MPI_Group group, int n, const int* ranks, MPI_Group& result) {
  publish_derived(Selection(group).add_ranks(n, ranks).others(), group, result);
}

void api::Group_range_incl(MPI_Group group, int n, RankRange* ranges, MPI_Group& result) {
  publish_derived(Selection(group).add_ranges(n, ranges).chosen(), group, result);
}

void api::Group_range_excl(MPI_Group group, int n, RankRange* ranges, MPI_Group& result) {
  publish_derived(Selection(group).add_ranges(n, ranges).others(), group, result);
}

void api::Group_union(MPI_Group group1, MPI_Group group2, MPI_Group& result) {
  publish_derived(union_of(members_of(group1), members_of(group2)),
                  group1 != MPI_GROUP_EMPTY ? group1 : group2, result);
}

void api::Group_intersection(MPI_Group group1, MPI_Group group2, MPI_Group& result) {
  publish_derived(filter_members(members_of(group1), members_of(group2), true), group1, result);
}

void api::Group_difference(MPI_Group group1, MPI_Group group2, MPI_Group& result) {
  publish_derived(filter_members(members_of(group1), members_of(group2), false), group1, result);
}

void api::Group_free(MPI_Group& group) {
  if (group == MPI_GROUP_EMPTY) {
    group = MPI_GROUP_NULL;
  } else {
    free_handle<ProcessGroup>(group, MPI_GROUP_NULL);
  }
}

}  // namespace ringrun::detail::mpi
