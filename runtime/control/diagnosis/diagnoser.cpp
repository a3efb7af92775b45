#include "runtime/control/diagnosis/diagnoser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "base/wait_status.hpp"
#include "runtime/control/diagnosis/wait_graph.hpp"

namespace ringrun::detail::control {
namespace {

constexpr double kRoundSeconds = 0.25;      // between checks of all ranks
constexpr double kFastRoundSeconds = 0.02;  // the same during a survey or a diagnosis
constexpr double kSurveyTimeoutSeconds = 0.8;
constexpr double kResurveySeconds = 0.1;  // longer while the last survey is still being answered
constexpr double kGapInAnswersSeconds = 0.3;
constexpr double kSuspensionSeconds = 2;
constexpr std::size_t kMostWarningTopics = 64;

}  // namespace

Diagnoser::Diagnoser(DiagnoserSettings settings, RankMessages send)
    : settings_(std::move(settings)), send_(std::move(send)), clocks_(settings_.hosts.size()) {
  for (const std::string& host : settings_.hosts) job_.ranks.push_back({.host = host});
}

void Diagnoser::set_time(double seconds) {
  // This process, and perhaps the whole job, was suspended. No rank's wait includes that time.
  if (seconds - now_ > kSuspensionSeconds) awake_since_ = seconds;
  now_ = seconds;
}

void Diagnoser::started(int rank, int pid) {
  job_.ranks[rank].child_pid = pid;
  if (job_.ranks[rank].pid == 0) job_.ranks[rank].pid = pid;
}

void Diagnoser::ended(int rank, int wait_status) {
  RankView& view = job_.ranks[rank];
  if (view.wait_status) return;
  view.wait_status = wait_status;
  view.stop_signal = 0;
  ++ranks_ended_;
  if (wait_status != 0 || view.joined()) note_loss(rank);
  note_unjoined_exits();
  if (ranks_ended_ == job_.size()) stacks_.give_up();
}

void Diagnoser::stopped(int rank, int signal) {
  if (std::exchange(job_.ranks[rank].stop_signal, signal) != 0) return;
  clocks_[rank].stopped_at = now_;
  if (!active()) return;
  warn_with_stacks(fmt::format("{} is stopped by {}", job_.name_process(rank), signal_name(signal)),
                   {rank});
}

void Diagnoser::continued(int rank) {
  if (std::exchange(job_.ranks[rank].stop_signal, 0) == 0) return;
  clocks_[rank].heard_at = now_;
  clocks_[rank].warned_silent = false;
  stacks_.give_up_on(rank);  // the warning goes first
  if (active()) settings_.on_notice(job_.name_process(rank) + " has continued");
}

void Diagnoser::hosts_silent(Silence silence) {
  // A silent host explains the waits, and afterwards TCP's pause is as long as the outage at most.
  for (const Silence::Host& host : silence.hosts) {
    if (host.seconds < 2) continue;
    const int pause_seconds = std::min(host.seconds + 2, kSilentHostWarningSeconds);
    waits_excused_until_ = std::max(waits_excused_until_, now_ + pause_seconds);
  }
  const SilentHosts::News news = silent_hosts_.update(std::move(silence), job_);
  // The silence is their hosts', and not their own.
  for (const int rank : silent_hosts_.ranks(job_)) clocks_[rank].heard_at = now_;
  if (active() && !news.warning.empty()) settings_.on_warning(news.warning);
  if (active() && !news.notice.empty()) settings_.on_notice(news.notice);
}

void Diagnoser::host_lost(const std::string& host, const std::string& what_happened,
                          bool is_leaving) {
  if (!active()) return;
  const auto its_ranks = job_.ranks_on(host);
  const Verdict verdict =
      silent_hosts_.verdict_on(host, job_)
          .value_or(Verdict{.text = fmt::format("{} {}", job_.name_host(host), what_happened),
                            .culprit = its_ranks.empty() ? kNoRank : its_ranks[0]});
  if (!goes_on_without_host(host, verdict, is_leaving)) fail(verdict);
}

bool Diagnoser::joined(int rank, int pid, const std::string& host) {
  RankView& view = job_.ranks[rank];
  view.pid = pid;
  if (!settings_.has_daemons) view.host = host;
  view.left = false;
  const bool all = enter_phase(rank, Phase::joining);
  if (ranks_in_phase_ == 1) note_unjoined_exits();
  if (!all) return false;
  digest_table_ = {};  // ranks that have finalized may join again
  losses_ = {};
  for (RankView& member : job_.ranks) {
    member.phase = Phase::running;
    member.is_written_off = false;
  }
  ranks_in_phase_ = 0;
  return true;
}

bool Diagnoser::finalizing(int rank, bool is_patient) {
  job_.ranks[rank].is_patient = is_patient;
  if (!enter_phase(rank, Phase::finalizing) || !losses_.unnamed.empty()) return false;
  end_finalizing();
  return true;
}

void Diagnoser::end_finalizing() {
  for (RankView& member : job_.ranks) member.phase = Phase::finalized;
  ranks_in_phase_ = 0;
  losses_.can_be_survived = false;
}

bool Diagnoser::enter_phase(int rank, Phase phase) {
  job_.ranks[rank].phase = phase;
  const RankClocks before = clocks_[rank];
  clocks_[rank] = {.heard_at = now_,
                   .phase_began_at = now_,
                   .answered_survey = before.answered_survey,
                   .is_lost = before.is_lost,
                   .has_reported = before.has_reported};
  return ++ranks_in_phase_ == job_.size() && evidence_.empty() && !verdict_;
}

void Diagnoser::heartbeat(int rank, double waited, const CallId& awaited) {
  RankClocks& clocks = clocks_[rank];
  if (job_.ranks[rank].phase == Phase::running && waited < clocks.waited_seconds) {
    clocks.reviewed_seconds = 0;
  }
  clocks.waited_seconds = waited;
  clocks.awaited = awaited;
  clocks.heard_at = now_;
  release_reports_on(rank);
  if (std::exchange(clocks.warned_silent, false)) {
    stacks_.give_up_on(rank);
    returned_ranks_.push_back(rank);
    last_return_at_ = now_;
  }
}

void Diagnoser::warned(const std::string& topic, const std::string& text) {
  if (active() && warned_topics_.size() < kMostWarningTopics && warned_topics_.insert(topic).second)
    settings_.on_warning(text);
}

void Diagnoser::sent_digests(int rank, const DigestBatch& batch) {
  if (!evidence_.conflict) evidence_.conflict = digest_table_.record(rank, batch);
  if (settings_.on_digests && active()) settings_.on_digests(rank, batch);
}

void Diagnoser::answered(int rank, std::uint64_t survey, Snapshot snapshot, Memberships members) {
  if (survey < oldest_valid_survey_) return;
  clocks_[rank].answered_survey = survey;
  last_answer_at_ = now_;
  if (!job_.ranks[rank].snapshot) last_first_answer_at_ = now_;
  if (snapshot.waiting) {
    snapshot.waiting->seconds = std::min(snapshot.waiting->seconds, now_ - awake_since_);
    snapshot.waiting->masked_seconds =
        std::min(snapshot.waiting->masked_seconds, snapshot.waiting->seconds);
  }
  snapshot.finalizing = job_.ranks[rank].phase == Phase::finalizing;
  job_.ranks[rank].snapshot = std::move(snapshot);
  job_.members.merge(members);
}

void Diagnoser::reported(ErrorReport report) {
  if (holds_report(report)) return;
  if (std::exchange(clocks_[report.rank].has_reported, true)) return;
  evidence_.reports.push_back(std::move(report));
}

void Diagnoser::aborted(int rank, int exit_status) {
  fail({.text =
            fmt::format("{} aborted the job with status {}", job_.name_process(rank), exit_status),
        .exit_status = std::max(exit_status & 0xff, 1),
        .culprit = rank});
}

void Diagnoser::left(int rank, bool sent_leave) {
  if (!job_.ranks[rank].joined()) return;
  job_.ranks[rank].left = true;
  job_.ranks[rank].sent_leave |= sent_leave;
  note_loss(rank);
}

void Diagnoser::note_loss(int rank) {
  if (goes_on_without(rank)) return;
  if (!std::exchange(clocks_[rank].is_lost, true)) evidence_.lost_ranks.push_back(rank);
}

// To exit with status 0 and never join is a fault only if another rank joins.
void Diagnoser::note_unjoined_exits() {
  if (ranks_in_phase_ == 0 || ranks_ended_ == 0 || !evidence_.lost_ranks.empty()) return;
  for (int rank = 0; rank < job_.size(); ++rank) {
    if (job_.ranks[rank].wait_status && !job_.ranks[rank].joined()) note_loss(rank);
  }
}

void Diagnoser::fail(const Verdict& verdict) {
  if (!active()) return;
  if (!verdict.suspects.empty() && !is_verdict_held_) return fail_with_stacks(verdict);
  stacks_.give_up();  // warnings go first, and so does a verdict that is held
  if (!active()) return;
  name_lost_ranks(false);
  verdict_ = verdict;
  verdict_->text += verdict.stacks;
  const bool has_culprit = verdict.culprit >= 0 && verdict.culprit < job_.size();
  if (verdict.blamed_hosts.empty() && has_culprit && verdict.fault != Fault::mismatch)
    verdict_->blamed_hosts = {job_.ranks[verdict.culprit].host};
  settings_.on_verdict(*verdict_);
  send_.verdict(verdict);
}

// The ranks would leave their places as soon as they heard the verdict.
void Diagnoser::fail_with_stacks(Verdict verdict) {
  is_verdict_held_ = true;
  const std::vector<int> suspects = std::exchange(verdict.suspects, {});
  request_stacks(suspects, [this, verdict](const std::string& stacks) mutable {
    is_verdict_held_ = false;
    verdict.stacks = stacks;
    fail(verdict);
  });
}

void Diagnoser::warn_with_stacks(const std::string& text, const std::vector<int>& ranks) {
  constexpr std::size_t kMostOpenRequests = 4;  // as when all ranks are stopped, one by one
  if (stacks_.open_requests() >= kMostOpenRequests) return settings_.on_warning(text);
  request_stacks(ranks,
                 [this, text](const std::string& stacks) { settings_.on_warning(text + stacks); });
}

void Diagnoser::request_stacks(const std::vector<int>& ranks, StackCollector::OnText on_text) {
  if (!settings_.takes_stacks || !active()) return on_text("");
  const RankSet unreachable = silent_hosts_.ranks(job_);
  std::vector<int> reachable = ranks;
  std::erase_if(reachable, [&](int rank) { return unreachable.contains(rank); });
  stacks_.collect(job_, reachable, now_, send_.stacks, std::move(on_text));
}

void Diagnoser::request_status(std::function<void(const std::string&)> on_status) {
  status_requests_.push_back(std::move(on_status));
  if (status_requests_.size() == 1) begin_survey();
}

// A snapshot may have no room for every communicator, so a probe always names the one that matters
// most.
Probe Diagnoser::next_probe() const {
  if (search_) return search_->probe();
  if (overtaken_probe_) return *overtaken_probe_;
  const auto longest = std::ranges::max_element(clocks_, {}, &RankClocks::waited_seconds);
  return {.context = std::max(longest->awaited.context, kWorldContext)};
}

// During a diagnosis earlier answers are kept, so that the history of a rank that ends is not lost.
void Diagnoser::begin_survey() {
  ++survey_;
  survey_began_at_ = last_answer_at_ = now_;
  first_unanswered_ = 0;
  if (!diagnosis_began_at_) {
    oldest_valid_survey_ = survey_;
    job_.members.clear();
    for (RankView& view : job_.ranks) view.snapshot.reset();
  }
  Probe probe = next_probe();
  probe.wants_links = evidence_.lost_ranks.empty() && !search_;
  send_.survey(survey_, probe);
}

bool Diagnoser::survey_answered() {
  for (int& rank = first_unanswered_; rank < job_.size(); ++rank) {
    if (job_.ranks[rank].can_answer() && clocks_[rank].answered_survey != survey_) return false;
  }
  return true;
}

double Diagnoser::review() {
  stacks_.review(now_);
  if (is_verdict_held_) return kFastRoundSeconds;
  if (!verdict_) review_losses();
  if (active() && !evidence_.empty()) {
    advance_diagnosis();
  } else if (!verdict_ && !evidence_.empty()) {
    fail_calls_at_shutdown();
  } else if (active() && now_ >= next_round_at_) {
    next_round_at_ = now_ + kRoundSeconds;
    watch_stopped_ranks();
    watch_silent_ranks();
    report_returned_ranks();
    watch_overtaken_ranks();
    watch_waits();
  }
  const bool surveying = reviewing_waits_ || overtaken_probe_ || !status_requests_.empty();
  const double patience_seconds = kSurveyTimeoutSeconds + settings_.reroute_seconds;
  if (surveying && (now_ - last_answer_at_ >= patience_seconds || survey_answered())) {
    for (int rank = 0; rank < job_.size(); ++rank) {
      job_.ranks[rank].phase_seconds = waited_seconds(rank);
    }
    if (overtaken_probe_ && evidence_.empty())
      evidence_.conflict = find_conflict(job_, *overtaken_probe_);
    overtaken_probe_.reset();
    if (std::exchange(reviewing_waits_, false) && active() && evidence_.empty()) review_waits();
    for (const auto& on_status : std::exchange(status_requests_, {})) {
      on_status(describe_status(job_));
    }
  }
  const bool diagnosing = (active() && !evidence_.empty()) || !losses_.unnamed.empty();
  return surveying || diagnosing ? kFastRoundSeconds : kRoundSeconds;
}

void Diagnoser::begin_search() {
  if (const auto& conflict = evidence_.conflict)
    search_.emplace(CallId{conflict->context, conflict->sequence});
  for (const ErrorReport& report : evidence_.reports) {
    if (!search_ && report.call) search_.emplace(*report.call);
  }
  is_searching_ = search_.has_value();
}

void Diagnoser::advance_diagnosis() {
  const bool all_ended = ranks_ended_ == job_.size();
  bool needs_survey = !diagnosis_began_at_;
  if (!search_) {
    begin_search();
    needs_survey |= is_searching_;
  }
  // diagnose_failure() reads every history, which is too slow for each answer of a large job.
  const bool newly_answered = !needs_survey && diagnosed_survey_ != survey_ && survey_answered();
  if (newly_answered) diagnosed_survey_ = survey_;
  const bool is_survey_old =
      !needs_survey &&
      (diagnosed_survey_ == survey_ ? now_ - survey_began_at_ >= kResurveySeconds
                                    : now_ - last_answer_at_ >= 4 * kResurveySeconds);
  if (search_ && (newly_answered || (is_survey_old && diagnosed_survey_ != survey_))) {
    is_searching_ = search_->narrow(job_);
    needs_survey = is_searching_;
  }
  if (needs_survey || is_survey_old) begin_survey();
  if (!diagnosis_began_at_) diagnosis_began_at_ = next_round_at_ = now_;
  if (now_ < next_round_at_ && !all_ended && !newly_answered) return;
  next_round_at_ = now_ + kFastRoundSeconds;
  const double seconds = now_ - diagnosis_began_at_.value_or(now_);
  const DiagnosisProgress progress{
      seconds, settings_.has_daemons, all_ended, is_searching_,
      seconds < settings_.reroute_seconds || now_ - last_first_answer_at_ < kGapInAnswersSeconds};
  if (const auto verdict = diagnose_failure(job_, evidence_, progress)) fail(*verdict);
}

// While the user ends the job, a rank that means to save its work must not hang in a call with
// one that is gone. The pause lets the user's signal reach all ranks first.
void Diagnoser::fail_calls_at_shutdown() {
  constexpr double kPauseSeconds = 0.5;
  const double began_at = diagnosis_began_at_.value_or(now_);
  diagnosis_began_at_ = began_at;
  if (now_ - began_at < kPauseSeconds || std::exchange(calls_failed_, true)) return;
  send_.verdict({"the job is being ended, and its ranks can no longer communicate"});
}

}  // namespace ringrun::detail::control
