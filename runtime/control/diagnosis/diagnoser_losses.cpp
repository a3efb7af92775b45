// With --on-failure continue: which losses the job outlives, and how they are named.
//
// The survivors are told at once. The warning follows when it can say what a verdict would.
#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "runtime/control/diagnosis/diagnoser.hpp"

namespace ringrun::detail::control {
namespace {

// A rank's connection closes at about the time when its wrapper ends, if the rank has ended.
constexpr double kWrappedRankSeconds = 1;
// A peer that is heard this long after its link broke is not lost.
constexpr double kProofOfLifeSeconds = 1;

// A program that cannot handle the error of a loss exits, or aborts on the exception.
bool may_follow_from_a_loss(const RankView& view) {
  return !view.wait_status || !WIFSIGNALED(*view.wait_status) ||
         WTERMSIG(*view.wait_status) == SIGABRT;
}

}  // namespace

// Programs that never join share nothing, so they can always do without each other.
bool Diagnoser::can_survive_loss_of(int rank) const {
  if (!active() || !evidence_.empty()) return false;
  const RankView& view = job_.ranks[rank];
  if (losses_.can_be_survived) return view.joined();
  return settings_.continues_on_failure && view.phase == Phase::outside && view.child_pid != 0 &&
         ranks_in_phase_ == 0;
}

bool Diagnoser::goes_on_without(int rank) {
  if (is_written_off(rank)) {
    if (losses_.can_be_survived || ranks_in_phase_ == 0) return true;
    // Others now wait for it to join. If it went with its host, nobody has seen how it ended.
    if (!losses_.named_hosts.contains(job_.ranks[rank].host)) return false;
    const Verdict verdict = *losses_.latest;
    fail(verdict);
    return true;
  }
  if (!can_survive_loss_of(rank)) return false;
  const RankView& view = job_.ranks[rank];
  if (view.joined() && !view.left && view.pid != view.child_pid) {
    losses_.doubtful.push_back({rank, now_});
  } else {
    losses_.unnamed.push_back({rank, now_});
    write_off({rank}, false);
  }
  return true;
}

bool Diagnoser::goes_on_without_host(const std::string& host, const Verdict& verdict,
                                     bool is_leaving) {
  const std::vector<int> its_ranks = job_.ranks_on(host);
  std::vector<int> living = its_ranks;
  std::erase_if(living, [this](int rank) { return is_written_off(rank); });
  if (verdict.blames_listener ||
      !std::ranges::all_of(living, [this](int rank) { return can_survive_loss_of(rank); }))
    return false;
  for (const int rank : its_ranks) {
    std::optional<int>& wait_status = job_.ranks[rank].wait_status;
    if (!wait_status) ++ranks_ended_;
    wait_status = wait_status.value_or(SIGKILL);  // by its daemon, should that come back
  }
  if (!living.empty()) write_off(living, is_leaving || silent_hosts_.verdict_on(host, job_));
  // One verdict names all hosts that fell silent together.
  if (!losses_.named_hosts.insert(host).second) return true;
  losses_.named_hosts.insert(verdict.blamed_hosts.begin(), verdict.blamed_hosts.end());
  name_loss(verdict);
  return true;
}

void Diagnoser::write_off(const std::vector<int>& ranks, bool may_be_running) {
  for (const int rank : ranks) {
    RankView& view = job_.ranks[rank];
    losses_.written_off.insert(rank);
    view.is_written_off = true;
    view.stop_signal = 0;
    if (view.phase == Phase::running) ++ranks_in_phase_;  // nobody waits for it to finalize
  }
  if (!losses_.can_be_survived) return;
  // First, since the survivors no longer report their calls with a rank that they know is lost.
  begin_survey();
  send_.lost(ranks, may_be_running);
}

bool Diagnoser::holds_report(const ErrorReport& report) {
  if (!losses_.can_be_survived) return false;
  if (is_written_off(report.rank) || losses_.given_up) return true;
  if (report.fault != Fault::peer_failed || report.culprit == kNoRank ||
      report.culprit == report.rank)
    return false;
  losses_.broken_links.insert({report.culprit, {report, now_}});
  return true;
}

void Diagnoser::release_reports_on(int heard_rank) {
  auto [next, end] = losses_.broken_links.equal_range(heard_rank);
  while (next != end && now_ >= next->second.at_seconds + kProofOfLifeSeconds) {
    ErrorReport& report = next->second.report;
    if (losses_.can_be_survived && !is_written_off(heard_rank) && !is_written_off(report.rank))
      evidence_.reports.push_back(std::move(report));
    next = losses_.broken_links.erase(next);
  }
}

void Diagnoser::gave_up(int rank, const std::string& text) {
  if (!losses_.given_up && !losses_.written_off.empty())
    losses_.given_up = fmt::format("rank {}: {}", rank, text);
}

void Diagnoser::need_all_ranks() {
  settings_.continues_on_failure = false;
  if (!losses_.can_be_survived && !losses_.written_off.empty())
    losses_.given_up = "the others use an MPI library that cannot go on without it";
}

bool Diagnoser::ends_with_loss() const {
  return losses_.given_up || std::ssize(losses_.written_off) == job_.size();
}

void Diagnoser::name_loss(const Verdict& verdict) {
  losses_.latest = verdict;
  if (!losses_.cause || !may_follow_from_a_loss(job_.ranks.at(verdict.culprit)))
    losses_.cause = verdict;
  if (!ends_with_loss() || !losses_.unnamed.empty())
    settings_.on_warning(verdict.text + verdict.stacks);
}

void Diagnoser::name_lost_ranks(bool may_wait) {
  while (!losses_.unnamed.empty()) {
    const auto [rank, at_seconds] = losses_.unnamed.front();
    Evidence evidence;
    evidence.lost_ranks = {rank};
    const std::optional<Verdict> verdict =
        diagnose_failure(job_, evidence,
                         {.seconds = now_ - at_seconds,
                          .has_daemons = settings_.has_daemons,
                          .all_ended = !may_wait || ranks_ended_ == job_.size()});
    if (!verdict) return;
    losses_.unnamed.pop_front();
    name_loss(*verdict);
  }
}

void Diagnoser::review_losses() {
  std::erase_if(losses_.doubtful, [this](const Losses::Sighting& doubtful) {
    if (is_written_off(doubtful.rank)) return true;
    if (now_ - doubtful.at_seconds < kWrappedRankSeconds && ranks_ended_ < job_.size())
      return false;
    evidence_.lost_ranks.push_back(doubtful.rank);  // it may still write to shared memory
    return true;
  });

  name_lost_ranks(true);
  if (!losses_.unnamed.empty() || !losses_.latest) return;
  if (ends_with_loss()) {
    Verdict verdict = *losses_.cause;
    const Verdict& latest = *losses_.latest;
    verdict.exit_status = latest.exit_status;
    if (latest.culprit != verdict.culprit)
      verdict.text += indent_lines({"then " + latest.text.substr(0, latest.text.find('\n'))});
    if (losses_.given_up) verdict.text += indent_lines({*losses_.given_up});
    return fail(verdict);
  }
  if (losses_.can_be_survived && ranks_in_phase_ == job_.size() && evidence_.empty()) {
    end_finalizing();
    send_.finalized();
  }
}

}  // namespace ringrun::detail::control
