#include "runtime/control/diagnosis/failure_diagnosis.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "base/text.hpp"
#include "base/wait_status.hpp"
#include "runtime/control/diagnosis/disagreement.hpp"
#include "runtime/control/diagnosis/last_place.hpp"
#include "runtime/control/diagnosis/stacks.hpp"
#include "runtime/control/diagnosis/wait_graph.hpp"

namespace ringrun::detail::control {
namespace {

// How long a verdict waits for each kind of evidence.
constexpr double kOtherEndingsSeconds = 0.1;
constexpr double kSurvivorsAnswersSeconds = 0.4;
constexpr double kExitStatusSeconds = 0.5;
constexpr double kDyingProcessSeconds = 2.5;  // its sockets close before its RDMA memory is freed
constexpr double kCauseOfBrokenLinkSeconds = 0.3;
constexpr double kArrivalAtCallSeconds = 1.0;
constexpr double kTieBreakSeconds = 2.0;
constexpr double kAnyHistorySeconds = 4.0;  // a late verdict is better than one that names nobody
constexpr double kSilentRanksSeconds = 2.5;

std::vector<int> unanswered(const JobView& job) {
  return job.select([](const RankView& view) { return view.can_answer() && !view.snapshot; });
}

// A program that uses another MPI library exits or aborts when its peer dies, and may be reported
// before that peer. So such an end is not taken for the first cause.
bool died_by_itself(const RankView& view) {
  if (!view.cause_of_death.empty()) return true;
  if (!view.wait_status || !WIFSIGNALED(*view.wait_status)) return view.joined();
  const int signal = WTERMSIG(*view.wait_status);
  return view.joined() || (signal != SIGABRT && signal != SIGPIPE);
}

Verdict blame_lost_rank(const JobView& job, int rank) {
  const RankView& view = job.ranks[rank];
  Verdict verdict{.text = job.name_process(rank) + " ", .culprit = rank};
  verdict.text += view.wait_status ? describe_exit(*view.wait_status) : "left the job";
  if (view.wait_status) verdict.exit_status = std::max(shell_status(*view.wait_status), 1);
  const bool killed = view.wait_status && WIFSIGNALED(*view.wait_status);
  const auto joining =
      job.select([](const RankView& other) { return other.phase == Phase::joining; });
  if (view.phase == Phase::joining) {
    verdict.text += fmt::format(" during {}", job.name_init());
  } else if (view.phase == Phase::finalizing) {
    verdict.text += fmt::format(" during {}", job.name_finalize());
  } else if (view.phase == Phase::running) {
    const std::string place = infer_place(job, rank);
    if (!killed) verdict.text += place.empty() ? " without finalizing" : " without finalizing,";
    verdict.text += place;
  } else if (!joining.empty()) {
    verdict.text +=
        fmt::format(" without joining the job; {}{} for it in {}", format_ranks(joining),
                    verb_for(joining, " waits", " wait"), job.name_init());
  }
  if (!view.cause_of_death.empty()) verdict.text += indent_lines({view.cause_of_death});
  if (!view.crash_stack.empty()) verdict.stacks = describe_stacks({{rank, view.crash_stack}});
  return verdict;
}

std::optional<Verdict> diagnose_lost_ranks(const JobView& job, const std::vector<int>& lost,
                                           const DiagnosisProgress& progress) {
  const auto primary = std::find_if(lost.begin(), lost.end(),
                                    [&](int rank) { return died_by_itself(job.ranks[rank]); });
  const int rank = primary != lost.end() ? *primary : lost[0];
  double hold_seconds = primary != lost.end() ? 0 : kOtherEndingsSeconds;
  if (!unanswered(job).empty()) hold_seconds = kSurvivorsAnswersSeconds;
  if (const RankView& view = job.ranks[rank]; progress.has_daemons && !view.wait_status) {
    const bool dying = view.pid == view.child_pid && !view.sent_leave;
    hold_seconds = dying ? kDyingProcessSeconds : kExitStatusSeconds;
  }
  if (progress.seconds < hold_seconds && !progress.all_ended) return std::nullopt;
  return blame_lost_rank(job, rank);
}

Verdict blame_reporter(const JobView& job, const ErrorReport& report) {
  return {.text = fmt::format("{} failed: {}", job.name_ranks({report.rank}), report.text),
          .exit_status = report.fault == Fault::invalid_argument ? 2 : 1,
          .fault = report.fault,
          .culprit = report.rank};
}

// The reporter's call has run out of time, so the fault lies with whoever it waits for.
std::optional<Verdict> diagnose_timeout(const JobView& job, const ErrorReport& report,
                                        const DiagnosisProgress& progress) {
  if (!unanswered(job).empty() && progress.seconds < kSilentRanksSeconds && !progress.all_ended)
    return std::nullopt;
  if (const auto disagreement = find_disagreement(job)) return disagreement->verdict;
  const std::optional<Snapshot>& snapshot = job.ranks[report.rank].snapshot;
  const std::optional<Stall> stall =
      snapshot && snapshot->waiting ? find_stall(job, snapshot->waiting->seconds, 0) : std::nullopt;
  Verdict verdict = blame_reporter(job, report);
  verdict.is_programs_timeout = true;
  if (!stall) return verdict;
  verdict.text = stall->text + indent_lines({fmt::format("rank {}: {}", report.rank, report.text)});
  verdict.culprit = stall->kind == Stall::Kind::late ? stall->culprits[0] : kNoRank;
  verdict.suspects = stall->culprits;
  return verdict;
}

// For when the call itself is no longer in the histories, or they do not show the difference.
Verdict blame_unseen_mismatch(const JobView& job, const Evidence& evidence,
                              const ErrorReport* report) {
  if (report != nullptr) {
    const bool named = report->culprit != kNoRank && report->culprit != report->rank;
    const std::string reporter = job.name_ranks({report->rank});
    const std::string what = named
                                 ? job.name_ranks({report->culprit}) + " disagrees with " + reporter
                                 : reporter + " failed";
    return {.text = fmt::format("{}: {}", what, report->text),
            .fault = Fault::mismatch,
            .culprit = report->culprit};
  }
  const Conflict conflict = evidence.conflict.value_or(Conflict{});
  return {.text = fmt::format("{} made different collective calls{}, at #{} or before",
                              job.name_ranks({conflict.rank, conflict.other_rank}),
                              job.name_communicator(conflict.context), conflict.sequence),
          .fault = Fault::mismatch};
}

// The host that alone has an end of every broken link, if there is one.
std::optional<std::string> common_end(const JobView& job, const std::vector<ErrorReport>& reports) {
  const auto host_of = [&job](int rank) -> const std::string& { return job.ranks[rank].host; };
  std::set<std::string> hosts{host_of(reports[0].rank), host_of(reports[0].culprit)};
  for (const ErrorReport& report : reports) {
    if (report.culprit == kNoRank) continue;
    std::erase_if(hosts, [&](const std::string& host) {
      return host != host_of(report.rank) && host != host_of(report.culprit);
    });
  }
  return hosts.size() == 1 ? std::optional(*hosts.begin()) : std::nullopt;
}

// A link can break at either end, so without a common one nobody is accused.
Verdict blame_end_of_link(const JobView& job, const std::vector<ErrorReport>& reports) {
  const auto host_of = [&job](int rank) -> const std::string& { return job.ranks[rank].host; };
  const ErrorReport* shown = reports.data();
  int culprit = kNoRank;
  if (const std::optional<std::string> host = common_end(job, reports)) {
    const auto unreached = std::ranges::find_if(reports, [&](const ErrorReport& report) {
      return report.culprit != kNoRank && host_of(report.culprit) == *host;
    });
    if (unreached != reports.end()) shown = &*unreached;
    culprit = unreached != reports.end() ? shown->culprit : shown->rank;
  }
  Verdict verdict{
      .text = fmt::format("{} cannot be reached from {}: {}", job.name_ranks({shown->culprit}),
                          job.name_ranks({shown->rank}), shown->text),
      .fault = shown->fault,
      .culprit = culprit};
  if (culprit == kNoRank) {
    const std::set<std::string> ends{host_of(shown->rank), host_of(shown->culprit)};
    verdict.blamed_hosts.assign(ends.begin(), ends.end());
  }
  return verdict;
}

Verdict blame_broken_link(const JobView& job, const std::vector<ErrorReport>& reports,
                          double seconds) {
  const std::vector<int> silent = unanswered(job);
  if (silent.empty()) return blame_end_of_link(job, reports);
  const ErrorReport& report = reports[0];
  const std::string observed = fmt::format("{}: {}", job.name_ranks({report.rank}), report.text);
  const int rank =
      std::count(silent.begin(), silent.end(), report.culprit) > 0 ? report.culprit : silent[0];
  const std::string& host = job.ranks[rank].host;
  const auto answering =
      job.select([&](const RankView& view) { return view.host == host && view.snapshot; });
  return {.text = fmt::format("{} has not answered for {}{}",
                              answering.empty() ? job.name_host(host) : job.name_process(rank),
                              format_duration(seconds), indent_lines({observed})),
          .culprit = rank};
}

}  // namespace

std::optional<Verdict> diagnose_failure(const JobView& job, const Evidence& evidence,
                                        const DiagnosisProgress& progress) {
  const ErrorReport* mismatch = nullptr;
  for (const ErrorReport& report : evidence.reports) {
    if (report.fault == Fault::mismatch) {
      if (mismatch == nullptr) mismatch = &report;
    } else if (report.fault == Fault::timeout && report.culprit == kNoRank) {
      if (evidence.lost_ranks.empty()) return diagnose_timeout(job, report, progress);
    } else if (report.culprit == report.rank ||
               (report.culprit == kNoRank && evidence.lost_ranks.empty())) {
      return blame_reporter(job, report);
    }
  }

  // A rank that reported an error and then ended is not the cause.
  std::vector<bool> has_reported(job.size());
  for (const ErrorReport& report : evidence.reports) has_reported[report.rank] = true;
  std::vector<int> lost = evidence.lost_ranks;
  std::erase_if(lost, [&](int rank) { return has_reported[rank]; });
  if (progress.awaits_answers && lost.empty() && !progress.all_ended && !unanswered(job).empty())
    return std::nullopt;
  const bool disagreed = mismatch != nullptr || evidence.conflict;
  if (disagreed && progress.is_searching && lost.empty() && !progress.all_ended &&
      progress.seconds < kAnyHistorySeconds)
    return std::nullopt;
  if (disagreed) {
    const std::optional<Disagreement> found = find_disagreement(job);
    double hold_seconds = unanswered(job).empty() ? kTieBreakSeconds : kAnyHistorySeconds;
    if (found && found->verdict.culprit != kNoRank) hold_seconds = kArrivalAtCallSeconds;
    const bool out_of_time = progress.all_ended || progress.seconds >= hold_seconds;
    if (found && (found->complete || out_of_time || !lost.empty())) return found->verdict;
    if (out_of_time && lost.empty()) return blame_unseen_mismatch(job, evidence, mismatch);
  }
  if (!lost.empty()) return diagnose_lost_ranks(job, lost, progress);
  if (disagreed || evidence.reports.empty()) return std::nullopt;

  const ErrorReport& first = evidence.reports[0];
  if (first.culprit == kNoRank) return blame_reporter(job, first);
  const double hold_seconds =
      unanswered(job).empty() ? kCauseOfBrokenLinkSeconds : kSilentRanksSeconds;
  if (progress.seconds < hold_seconds && !progress.all_ended) return std::nullopt;
  return blame_broken_link(job, evidence.reports, progress.seconds);
}

}  // namespace ringrun::detail::control
