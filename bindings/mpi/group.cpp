// Groups: ordered sets of world ranks.
#include <algorithm>
#include <unordered_map>

#include "bindings/mpi/comm.hpp"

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

// Picks members of a group by rank, each at most once.
class Selection {
 public:
  explicit Selection(MPI_Group group) : members_(members_of(group)), taken_(members_.size()) {}

  Selection& add_ranks(int count, CountArray ranks) {
    for (std::size_t index = 0; index < checked_count(count); ++index) add(ranks[index]);
    return *this;
  }

  Selection& add_ranges(int count, int ranges[][3]) {
    for (std::size_t index = 0; index < checked_count(count); ++index) {
      const auto [first, last, stride] = (&required(ranges))[index];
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

}  // namespace

const Ranks& members_of(MPI_Group group) {
  static const Ranks* const empty = new Ranks;
  return group == MPI_GROUP_EMPTY ? *empty : object_of<Group>(group).world_ranks;
}

Ranks members_of(const Comm& comm) {
  Ranks members(comm.size);
  for (int rank = 0; rank < comm.size; ++rank) {
    members[rank] = ringrun_world_rank(comm.native, rank);
  }
  return members;
}

void publish_group(Ranks world_ranks, MPI_Group* result) {
  required(result) = MPI_GROUP_EMPTY;
  if (world_ranks.empty()) return;
  const auto group = Ref<Group>::create();
  group->world_ranks = std::move(world_ranks);
  group.publish(result);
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

RINGRUN_MPI(Group_size)(MPI_Group group, int* size) {
  return guard(__func__, [&] { store_count(size, std::ssize(members_of(group))); });
}

RINGRUN_MPI(Group_rank)(MPI_Group group, int* rank) {
  return guard(__func__, [&] {
    required(rank) = translate_ranks(members_of(group), {comm_of(MPI_COMM_WORLD).rank}).front();
  });
}

RINGRUN_MPI(Group_compare)(MPI_Group group1, MPI_Group group2, int* result) {
  return guard(__func__,
               [&] { required(result) = compare_members(members_of(group1), members_of(group2)); });
}

RINGRUN_MPI(Group_translate_ranks)
(MPI_Group group1, int n, const int ranks1[], MPI_Group group2, int ranks2[]) {
  return guard(__func__, [&] {
    const Ranks ranks = translate_ranks(members_of(group2), members_of(group1));
    for (std::size_t index = 0; index < checked_count(n); ++index) {
      const MPI_Count rank = CountArray(ranks1)[index];
      (&required(ranks2))[index] = rank == MPI_PROC_NULL ? MPI_PROC_NULL : member_at(ranks, rank);
    }
  });
}

// `members` are the new group's world ranks. The last parameter, `newgroup`, is added here.
#define GROUP_CONSTRUCTOR(name, parameters, members)                     \
  RINGRUN_MPI(name)(RINGRUN_MPI_LIST parameters, MPI_Group * newgroup) { \
    return guard(__func__, [&] { publish_group(members, newgroup); });   \
  }

GROUP_CONSTRUCTOR(Group_incl, (MPI_Group group, int n, const int ranks[]),
                  Selection(group).add_ranks(n, ranks).chosen())
GROUP_CONSTRUCTOR(Group_excl, (MPI_Group group, int n, const int ranks[]),
                  Selection(group).add_ranks(n, ranks).others())
GROUP_CONSTRUCTOR(Group_range_incl, (MPI_Group group, int n, int ranges[][3]),
                  Selection(group).add_ranges(n, ranges).chosen())
GROUP_CONSTRUCTOR(Group_range_excl, (MPI_Group group, int n, int ranges[][3]),
                  Selection(group).add_ranges(n, ranges).others())
GROUP_CONSTRUCTOR(Group_union, (MPI_Group group1, MPI_Group group2),
                  union_of(members_of(group1), members_of(group2)))
GROUP_CONSTRUCTOR(Group_intersection, (MPI_Group group1, MPI_Group group2),
                  filter_members(members_of(group1), members_of(group2), true))
GROUP_CONSTRUCTOR(Group_difference, (MPI_Group group1, MPI_Group group2),
                  filter_members(members_of(group1), members_of(group2), false))

RINGRUN_MPI(Group_free)(MPI_Group* group) {
  return guard(__func__, [&] {
    if (required(group) == MPI_GROUP_EMPTY) {
      *group = MPI_GROUP_NULL;
    } else {
      free_handle<Group>(group, MPI_GROUP_NULL);
    }
  });
}

}  // namespace ringrun::detail::mpi
