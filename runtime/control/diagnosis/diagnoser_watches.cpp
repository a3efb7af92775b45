// What the diagnoser looks for while nothing has failed: stopped, silent and waiting ranks.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/wait_status.hpp"
#include "runtime/control/diagnosis/diagnoser.hpp"
#include "runtime/control/diagnosis/disagreement.hpp"
#include "runtime/control/diagnosis/wait_graph.hpp"

namespace ringrun::detail::control {

void Diagnoser::watch_stopped_ranks() {
  if (!settings_.stall_timeout_seconds) return;
  for (int rank = 0; rank < job_.size(); ++rank) {
    const int signal = job_.ranks[rank].stop_signal;
    const double seconds = now_ - std::max(clocks_[rank].stopped_at, awake_since_);
    // The delay lets review_waits() go first, since its verdict also names the waiting ranks.
    if (signal == 0 || seconds < *settings_.stall_timeout_seconds + 2 * kHeartbeatSeconds) continue;
    return fail(
        {.text = fmt::format("{} is stopped by {}, and has been for {}", job_.name_process(rank),
                             signal_name(signal), format_duration(seconds)),
         .fault = Fault::timeout,
         .culprit = rank,
         .suspects = {rank}});
  }
}

// Finds what no daemon sees: a rank in a debugger, or stopped beneath a wrapper.
void Diagnoser::watch_silent_ranks() {
  const auto silent_seconds = [this](int rank) {
    return now_ - std::max(clocks_[rank].heard_at, awake_since_);
  };
  std::vector<int> silent;
  for (int rank = 0; rank < job_.size(); ++rank) {
    if (job_.ranks[rank].can_answer() && silent_seconds(rank) >= kSilentRankSeconds &&
        !clocks_[rank].warned_silent)
      silent.push_back(rank);
  }
  if (silent.empty()) return;
  std::map<std::string_view, bool> host_answers;
  for (int rank = 0; rank < job_.size(); ++rank) {
    if (job_.ranks[rank].can_answer() && silent_seconds(rank) < 2 * kHeartbeatSeconds)
      host_answers[job_.ranks[rank].host] = true;
  }
  // If a whole host is silent, it may yet turn out to be cut off.
  std::erase_if(silent, [&](int rank) {
    return !host_answers[job_.ranks[rank].host] &&
           silent_seconds(rank) < kSilentHostWarningSeconds + 3;
  });
  if (silent.empty()) return;
  for (const int rank : silent) clocks_[rank].warned_silent = true;
  warn_with_stacks(fmt::format("{}{} not answered for {}: stopped, or in a debugger",
                               job_.name_processes(silent), verb_for(silent, " has", " have"),
                               format_duration(silent_seconds(silent[0]))),
                   silent);
}

// In one notice, so it waits a heartbeat for those that are still silent.
void Diagnoser::report_returned_ranks() {
  if (returned_ranks_.empty() || (now_ - last_return_at_ < 2 * kHeartbeatSeconds &&
                                  std::ranges::any_of(clocks_, &RankClocks::warned_silent)))
    return;
  std::vector<int> ranks = std::exchange(returned_ranks_, {});
  std::ranges::sort(ranks);
  settings_.on_notice(job_.name_processes(ranks) + verb_for(ranks, " answers", " answer") +
                      " again");
}

double Diagnoser::waited_seconds(int rank) const {
  const RankView& view = job_.ranks[rank];
  if (!view.can_answer()) return 0;
  const double seconds = view.phase == Phase::running ? clocks_[rank].waited_seconds
                                                      : now_ - clocks_[rank].phase_began_at;
  return std::min(seconds, now_ - awake_since_);
}

// A wait is reviewed first for a cycle, then for late ranks, and again whenever it has doubled.
double Diagnoser::next_review_seconds(int rank) const {
  const double reviewed = clocks_[rank].reviewed_seconds;
  const double next =
      reviewed == 0 ? kCycleWarningSeconds : std::max(kLateWarningSeconds, 2 * reviewed);
  return std::min(next, settings_.stall_timeout_seconds.value_or(next));
}

// Heartbeats cannot show whether a rank waits in a call that one far ahead of it made differently.
void Diagnoser::watch_overtaken_ranks() {
  if (overtaken_probe_ || reviewing_waits_ || !status_requests_.empty() || !active()) return;
  const auto overtaken = std::ranges::find_if(clocks_, [this](const RankClocks& clocks) {
    return clocks.awaited.sequence != 0 && clocks.awaited != clocks.probed &&
           clocks.waited_seconds >= kHeartbeatSeconds && digest_table_.is_overtaken(clocks.awaited);
  });
  if (overtaken == clocks_.end()) return;
  const CallId call = overtaken->awaited;
  for (RankClocks& clocks : clocks_) {
    if (clocks.awaited == call) clocks.probed = call;
  }
  overtaken_probe_ = {call.context, call.sequence};
  begin_survey();
}

void Diagnoser::watch_waits() {
  if (reviewing_waits_ || !active() || is_verdict_held_ || now_ < next_wait_review_at_) return;
  if (now_ < waits_excused_until_ && !settings_.stall_timeout_seconds) return;
  for (int rank = 0; rank < job_.size() && !reviewing_waits_; ++rank) {
    reviewing_waits_ =
        !job_.ranks[rank].waits_patiently() && waited_seconds(rank) >= next_review_seconds(rank);
  }
  if (reviewing_waits_ && status_requests_.empty()) begin_survey();
}

void Diagnoser::review_waits() {
  if (const auto disagreement = find_disagreement(job_)) return fail(disagreement->verdict);
  if (settings_.stall_timeout_seconds) {
    if (const auto stall = find_stall(job_, *settings_.stall_timeout_seconds)) {
      return fail({.text = stall->text,
                   .fault = Fault::timeout,
                   .culprit = stall->kind == Stall::Kind::late ? stall->culprits[0] : kNoRank,
                   .suspects = stall->culprits});
    }
  }
  if (const auto deadlock = find_wait_for_finalized(job_))
    return fail({.text = deadlock->text, .fault = Fault::mismatch});
  // A masked wait may stay past the stall timeout for hours, and should not cost a survey each
  // round.
  const auto is_masked = [](const RankView& view) {
    return view.snapshot && view.snapshot->waiting && view.snapshot->waiting->masked_seconds > 0;
  };
  if (std::ranges::any_of(job_.ranks, is_masked))
    next_wait_review_at_ = now_ + 2 * kHeartbeatSeconds;
  double due_seconds = 0;
  for (int rank = 0; rank < job_.size(); ++rank) {
    const double next = next_review_seconds(rank);
    if (waited_seconds(rank) >= next && clocks_[rank].reviewed_seconds < next)
      due_seconds = std::max(due_seconds, next);
  }
  // Ranks that began to wait a little later are in the same stall, and get no second warning.
  for (int rank = 0; rank < job_.size(); ++rank) {
    const double next = next_review_seconds(rank);
    const double share = next < kLateWarningSeconds ? 0.8 : 0.5;
    if (waited_seconds(rank) >= share * next) clocks_[rank].reviewed_seconds = next;
  }
  if (due_seconds < kCycleWarningSeconds) return;
  const std::optional<Stall> stall = find_stall(job_, due_seconds, 0.5);
  if (stall && (stall->kind == Stall::Kind::cycle || due_seconds >= kLateWarningSeconds)) {
    warn_with_stacks(stall->text, stall->culprits);
  }
}

}  // namespace ringrun::detail::control
