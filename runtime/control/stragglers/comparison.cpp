#include "runtime/control/stragglers/comparison.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <unordered_map>

namespace ringrun::detail::control {
namespace {

constexpr double kLeastSlowdown = 0.05;    // of a typical rank's work
constexpr double kLeastLostShare = 0.015;  // of the round
// A rank that is far less behind than the slowest holds nobody up.
constexpr double kLeastPartOfLongestLag = 1.0 / 3;
// A lone rank that works less than this part of what its peer does is a master, and idles by
// design.
constexpr double kIdlePartOfWork = 0.25;

class WaitGroups {
 public:
  explicit WaitGroups(const std::vector<Timesheet>& sheets)
      : leaders_(sheets.size()), is_awaited_(sheets.size()), is_in_collective_(sheets.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
    std::unordered_map<Party, int> waiter_in;
    for (int rank = 0; rank < std::ssize(sheets); ++rank) {
      for (const Party party : sheets[rank].awaited) {
        if (party < 0) {
          join_collective(rank, waiter_in.try_emplace(party, rank).first->second);
        } else if (!sheets[party].is_empty()) {
          join(rank, party);
          is_awaited_[party] = true;
        }
      }
    }
    for (int rank = 0; rank < std::ssize(sheets); ++rank) {
      const auto join_waiters = [&](Party communicator) {
        const auto waiter = waiter_in.find(communicator);
        if (waiter != waiter_in.end()) join_collective(rank, waiter->second);
      };
      if (!sheets[rank].is_empty()) join_waiters(kWorldParty);
      for (const Party communicator : sheets[rank].called) join_waiters(communicator);
    }
  }

  int leader_of(int rank) {
    while (leaders_[rank] != rank) rank = leaders_[rank] = leaders_[leaders_[rank]];
    return rank;
  }
  bool is_awaited(int rank) const { return is_awaited_[rank]; }
  bool is_in_collective(int rank) const { return is_in_collective_[rank]; }

 private:
  void join(int one, int other) {
    const int leader = leader_of(other);
    leaders_[leader_of(one)] = leader;
  }
  void join_collective(int member, int waiter) {
    join(member, waiter);
    is_awaited_[member] = is_in_collective_[member] = true;
  }

  std::vector<int> leaders_;
  std::vector<bool> is_awaited_;
  std::vector<bool> is_in_collective_;
};

struct GroupMember {
  int leader = 0;
  double work_share = 0;
  int rank = 0;

  friend auto operator<=>(const GroupMember&, const GroupMember&) = default;
};

// `group` rises in work.
void add_lags(std::span<const GroupMember> group, const WaitGroups& groups,
              const std::vector<Timesheet>& sheets, std::vector<Lag>& lags) {
  const std::size_t middle = (group.size() - 1) / 2;
  const double typical_work = group[middle].work_share;
  const double most_work = group.back().work_share;
  if (group.size() == 2 && !groups.is_in_collective(group[0].rank) &&
      typical_work < kIdlePartOfWork * most_work)
    return;
  const Timesheet& typical = sheets[group[middle].rank];
  const double least_lag =
      std::max(kLeastSlowdown * typical_work, kLeastPartOfLongestLag * (most_work - typical_work));
  for (const GroupMember& member : group.subspan(middle + 1)) {
    const Timesheet& own = sheets[member.rank];
    const double lag = member.work_share - typical_work;
    const double lost_share = std::min(lag, typical.share_of(typical.waited_us));
    if (lag < least_lag || lost_share < kLeastLostShare || own.polls ||
        !groups.is_awaited(member.rank))
      continue;
    const double seconds = 1e-6 * static_cast<double>(std::min(own.elapsed_us, typical.elapsed_us));
    lags.push_back(
        {member.rank, static_cast<int>(group.size()), lost_share * seconds, typical.waits > 0});
  }
}

}  // namespace

std::vector<Lag> find_lags(const std::vector<Timesheet>& sheets) {
  WaitGroups groups(sheets);
  std::vector<GroupMember> members;
  for (int rank = 0; rank < std::ssize(sheets); ++rank) {
    if (!sheets[rank].is_empty())
      members.push_back({groups.leader_of(rank), sheets[rank].work_share(), rank});
  }
  std::sort(members.begin(), members.end());
  std::vector<Lag> lags;
  for (std::size_t first = 0, end = 0; first < members.size(); first = end) {
    while (end < members.size() && members[end].leader == members[first].leader) ++end;
    add_lags(std::span(members).subspan(first, end - first), groups, sheets, lags);
  }
  return lags;
}

}  // namespace ringrun::detail::control
