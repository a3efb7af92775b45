#include "runtime/control/stragglers/straggler_watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace ringrun::detail::control {
namespace {

constexpr int kBeatsInLongestRound = 256;
// A round ends without the ranks that are stopped or gone, once another has sent this many periods.
constexpr int kMostPeriodsInRound = 3;
constexpr int kScoreOfAMiss = 3;
constexpr int kMostStragglerWarnings = 8;

// By chance a rank lags in at most every other round, so each point halves the odds of a false
// name. More ranks, and more streaks that came to nothing, are more tries.
double score_to_name(int group_size, int broken_streaks) {
  constexpr double kLeastScore = 9;
  return kLeastScore + std::log2(group_size) + 2 * std::log2(1.0 + broken_streaks);
}

}  // namespace

std::string Stragglers::describe(const JobView& job) const {
  const std::string& host = job.ranks[ranks[0]].host;
  const bool is_host = ranks.size() > 1 && job.ranks_on(host) == ranks;
  const bool is_one = is_host || ranks.size() == 1;
  return fmt::format("{} {} slow: the others waited {} for {} in the last {}",
                     is_host ? job.name_host(host) : job.name_ranks(ranks), is_one ? "is" : "are",
                     format_duration(kept_waiting_seconds), is_one ? "it" : "them",
                     format_duration(seconds));
}

StragglerWatch::StragglerWatch(int size) : ledgers_(size) {}

std::optional<Stragglers> StragglerWatch::take(int rank, const Timesheet& sheet) {
  if (sheet.is_empty()) return std::nullopt;
  const int size = static_cast<int>(ledgers_.size());
  if (scales_.empty()) {
    for (int beats = beats_per_timesheet(size); beats <= kBeatsInLongestRound; beats *= 2)
      scales_.push_back({std::vector<Timesheet>(size), std::vector<Record>(size)});
  }
  ledgers_[rank].waited_seconds += 1e-6 * static_cast<double>(sheet.waited_us);
  if (!sheet.called.empty()) ledgers_[rank].busiest_communicator = sheet.called[0];
  Timesheet& own = scales_[0].round[rank];
  if (own.is_empty()) ++ranks_heard_;
  own.add(sheet);
  if (ranks_heard_ < size && own.periods < kMostPeriodsInRound) return std::nullopt;
  ranks_heard_ = 0;
  return end_rounds();
}

// Ends the shortest round, and the longer ones that end with it.
std::optional<Stragglers> StragglerWatch::end_rounds() {
  std::optional<Stragglers> found;
  for (std::size_t level = 0; level < scales_.size(); ++level) {
    Scale& scale = scales_[level];
    if (level > 0) scale.is_half_over = !scale.is_half_over;
    if (scale.is_half_over) break;
    const std::vector<Lag> lags = find_lags(scale.round);
    if (level == 0) {
      for (const Lag& lag : lags)
        ledgers_[lag.rank].kept_waiting_seconds += lag.kept_waiting_seconds;
    }
    score(scale, lags);
    if (!found) found = judge(scale, lags);
    for (std::size_t rank = 0; rank < scale.round.size(); ++rank) {
      if (level + 1 < scales_.size()) scales_[level + 1].round[rank].add(scale.round[rank]);
      scale.round[rank] = {};
    }
  }
  return found;
}

// One long wait spans many rounds, and scores only in the one where it ends.
void StragglerWatch::score(Scale& scale, const std::vector<Lag>& lags) {
  std::vector<const Lag*> lag_of(scale.round.size());
  for (const Lag& lag : lags) lag_of[lag.rank] = &lag;
  for (std::size_t rank = 0; rank < lag_of.size(); ++rank) {
    const Timesheet& sheet = scale.round[rank];
    const Lag* lag = lag_of[rank];
    if (sheet.is_empty()) continue;
    auto& [streak, broken_streaks, recent_lags] = scale.records[rank];
    if (lag == nullptr) {
      recent_lags <<= 1;
      if (streak.score > 0 && streak.score <= kScoreOfAMiss) ++broken_streaks;
      streak.score -= kScoreOfAMiss;
    } else if (lag->has_released) {
      recent_lags = recent_lags << 1 | 1;
      ++streak.score;
    }
    if (streak.score <= 0) {
      streak = {};
      continue;
    }
    streak.periods += sheet.periods;
    streak.periods_in_call += sheet.periods_in_call;
    streak.seconds += 1e-6 * static_cast<double>(sheet.elapsed_us);
    if (lag != nullptr) streak.kept_waiting_seconds += lag->kept_waiting_seconds;
  }
}

std::optional<Stragglers> StragglerWatch::judge(const Scale& scale, const std::vector<Lag>& lags) {
  const auto may_be_named = [&](int rank) {
    // The root of a long gather works most, but in the library, and is no slower than the rest.
    const Streak& streak = scale.records[rank].streak;
    return 2 * streak.periods_in_call <= streak.periods && !named_.contains(rank);
  };
  Stragglers found;
  int rounds = 0;
  for (const Lag& lag : lags) {
    const auto& [streak, broken_streaks, recent_lags] = scale.records[lag.rank];
    if (streak.score < score_to_name(lag.group_size, broken_streaks) || !may_be_named(lag.rank))
      continue;
    found.ranks.push_back(lag.rank);
    if (streak.kept_waiting_seconds < found.kept_waiting_seconds) continue;
    found.kept_waiting_seconds = streak.kept_waiting_seconds;
    found.seconds = streak.seconds;
    rounds = std::min(streak.score, 64);
  }
  if (found.ranks.empty()) return std::nullopt;
  named_.insert(found.ranks.begin(), found.ranks.end());
  // Ranks that became slow together are named together, though some have missed a few rounds.
  for (int rank = 0; rank < std::ssize(scale.records); ++rank) {
    const int lagged = std::popcount(scale.records[rank].lags << (64 - rounds));
    if (4 * lagged >= 3 * rounds && may_be_named(rank)) found.ranks.push_back(rank);
  }
  std::ranges::sort(found.ranks);
  named_.insert(found.ranks.begin(), found.ranks.end());
  if (warnings_ == kMostStragglerWarnings) return std::nullopt;
  ++warnings_;
  return found;
}

Accounts StragglerWatch::accounts(const JobView& job, double now_seconds) const {
  Accounts all{.stragglers = {named_.begin(), named_.end()}};
  for (int rank = 0; rank < job.size(); ++rank) {
    const Ledger& ledger = ledgers_[rank];
    const double end = ledger.ended_at.value_or(now_seconds);
    all.ranks.push_back({rank, job.ranks[rank].host, end - ledger.started_at.value_or(end),
                         ledger.waited_seconds, ledger.kept_waiting_seconds});
  }
  return all;
}

}  // namespace ringrun::detail::control
