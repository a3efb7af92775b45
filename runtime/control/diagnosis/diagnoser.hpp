// Watches a job: takes events, decides when to ask the ranks for more, and warns or gives the
// verdict. It does no I/O and reads no clock.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/control/diagnosis/call_search.hpp"
#include "runtime/control/diagnosis/failure_diagnosis.hpp"
#include "runtime/control/diagnosis/losses.hpp"
#include "runtime/control/diagnosis/silent_hosts.hpp"
#include "runtime/control/diagnosis/stacks.hpp"

namespace ringrun::detail::control {

inline constexpr double kHeartbeatSeconds = 0.5;
inline constexpr double kSilentRankSeconds = 3;
inline constexpr double kCycleWarningSeconds = 5;
inline constexpr double kLateWarningSeconds = 30;

struct DiagnoserSettings {
  std::vector<std::string> hosts;  // each rank's host, as verdicts name it
  std::optional<double> stall_timeout_seconds;
  bool has_daemons = true;            // whether the ends and stops of processes will be reported
  bool continues_on_failure = false;  // for programs that never join; see all_started()
  // How long a healthy host may go unheard, because a daemon that relays for it has failed.
  double reroute_seconds = 0;

  // All three must be set.
  // Called at most once, just before the ranks are told. The callee prints it and ends the job.
  std::function<void(const Verdict& verdict)> on_verdict;
  // A stopped or late rank or a wait cycle, for log_warning. The job goes on.
  std::function<void(const std::string& text)> on_warning;
  // The end of such a state, for log_notice.
  std::function<void(const std::string& text)> on_notice;

  // Optional. For an owner that compares the calls of several worlds.
  std::function<void(int rank, const DigestBatch& batch)> on_digests{};
  bool takes_stacks = false;  // the relays are daemons, which answer RankMessages::stacks
};

// What the diagnoser sends to all ranks that have joined.
struct RankMessages {
  // Asks for snapshots, which list the probe's communicator first.
  std::function<void(std::uint64_t survey, const Probe& probe)> survey;
  std::function<void(const Verdict&)> verdict;  // makes their calls fail
  StackCollector::Ask stacks{};                 // to their daemons
  // For a job that goes on. The second is for one that had been waiting only for lost ranks.
  std::function<void(const std::vector<int>& ranks, bool may_be_running)> lost{};
  std::function<void()> finalized{};
};

// Call set_time(), then report any events, then call review(). Ranks must be in range.
class Diagnoser {
 public:
  Diagnoser(DiagnoserSettings settings, RankMessages send);

  void set_time(double seconds);
  // Acts on what is known. Returns in how many seconds at most it should be called again.
  double review();

  // From the daemons.
  void started(int rank, int pid);
  void ended(int rank, int wait_status);
  void stopped(int rank, int signal);
  void continued(int rank);
  void hosts_silent(Silence silence);
  // These two come before the rank's end.
  void crashed(int rank, Stack stack) { job_.ranks[rank].crash_stack = std::move(stack); }
  void explained_death(int rank, std::string cause) {
    job_.ranks[rank].cause_of_death = std::move(cause);
  }
  void took_stack(std::uint64_t request, int rank, const Stack& stack) {
    stacks_.take(request, rank, stack);
  }
  // The ranks of a host that is leaving run on through their grace.
  void host_lost(const std::string& host, const std::string& what_happened,
                 bool is_leaving = false);

  // From the ranks. joined() and finalizing() return whether all ranks have now done so.
  bool joined(int rank, int pid, const std::string& host);
  void use_mpi_names() { job_.uses_mpi_names = true; }
  // `awaited` has a sequence only if the rank waits in a collective.
  void heartbeat(int rank, double waited_seconds, const CallId& awaited = {});
  // Passes on the first warning of each topic.
  void warned(const std::string& topic, const std::string& text);
  void sent_digests(int rank, const DigestBatch& batch);
  void answered(int rank, std::uint64_t survey, Snapshot snapshot, Memberships members);
  void reported(ErrorReport report);
  void aborted(int rank, int exit_status);
  bool finalizing(int rank, bool is_patient = false);
  void left(int rank, bool sent_leave = false);

  // All ranks have ended their start-up, and ask to go on if some are lost.
  void all_started() { losses_.can_be_survived = true; }
  // A rank does not handle a loss, which then becomes the verdict.
  void gave_up(int rank, const std::string& text);
  // Ranks use another MPI library, which nobody can tell of a loss.
  void need_all_ranks();
  bool is_written_off(int rank) const { return losses_.written_off.contains(rank); }
  bool have_ranks_ended() const noexcept { return ranks_ended_ == job_.size(); }

  void fail(const Verdict& verdict);
  void begin_shutdown() { shutting_down_ = true; }
  void request_status(std::function<void(const std::string&)> on_status);
  // Answers with indented lines: at once with none, if none can be had.
  void request_stacks(const std::vector<int>& ranks, StackCollector::OnText on_text);

  const JobView& job() const noexcept { return job_; }
  const std::optional<Verdict>& verdict() const noexcept { return verdict_; }

 private:
  struct RankClocks {
    double heard_at = 0;
    double phase_began_at = 0;
    double stopped_at = 0;
    double waited_seconds = 0;    // as of its latest heartbeat
    double reviewed_seconds = 0;  // how much of that wait has been reviewed
    CallId awaited{};
    CallId probed{};  // the latest of its calls that a survey has asked for
    bool warned_silent = false;
    std::uint64_t answered_survey = 0;
    bool is_lost = false;       // it is among the evidence
    bool has_reported = false;  // likewise
  };

  bool active() const { return !verdict_ && !shutting_down_; }
  bool enter_phase(int rank, Phase phase);
  void note_loss(int rank);
  void note_unjoined_exits();
  Probe next_probe() const;
  void begin_survey();
  bool survey_answered();
  void advance_diagnosis();
  void begin_search();
  void fail_calls_at_shutdown();
  void fail_with_stacks(Verdict verdict);
  void warn_with_stacks(const std::string& text, const std::vector<int>& ranks);

  void end_finalizing();

  // In diagnoser_losses.cpp.
  bool can_survive_loss_of(int rank) const;
  bool goes_on_without(int rank);
  bool goes_on_without_host(const std::string& host, const Verdict& verdict, bool is_leaving);
  void write_off(const std::vector<int>& ranks, bool may_be_running);
  bool holds_report(const ErrorReport& report);
  void release_reports_on(int heard_rank);
  bool ends_with_loss() const;
  void name_loss(const Verdict& verdict);
  void name_lost_ranks(bool may_wait);
  void review_losses();

  // In diagnoser_watches.cpp.
  void watch_stopped_ranks();
  void watch_silent_ranks();
  void report_returned_ranks();
  void watch_overtaken_ranks();
  void watch_waits();
  void review_waits();
  double waited_seconds(int rank) const;
  double next_review_seconds(int rank) const;

  DiagnoserSettings settings_;
  RankMessages send_;
  JobView job_;
  std::vector<RankClocks> clocks_;
  SilentHosts silent_hosts_;
  double waits_excused_until_ = 0;
  std::vector<int> returned_ranks_;  // silent ones that answer again, until the notice
  double last_return_at_ = 0;
  DigestTable digest_table_;
  Evidence evidence_;
  Losses losses_;
  std::optional<Verdict> verdict_;
  StackCollector stacks_;
  bool is_verdict_held_ = false;  // until its stacks have come
  bool shutting_down_ = false;
  bool calls_failed_ = false;
  int ranks_in_phase_ = 0;  // joining or finalizing
  int ranks_ended_ = 0;

  double now_ = 0;
  double awake_since_ = 0;
  double next_round_at_ = 0;
  std::optional<double> diagnosis_began_at_;
  std::uint64_t survey_ = 0;
  std::uint64_t oldest_valid_survey_ = 0;
  std::uint64_t diagnosed_survey_ = 0;
  double survey_began_at_ = 0;
  // The answers of a large job take a while, so a survey's time runs from the latest.
  double last_answer_at_ = 0;
  double last_first_answer_at_ = 0;  // from a rank that had no snapshot
  int first_unanswered_ = 0;         // no rank below it owes an answer to the latest survey
  bool reviewing_waits_ = false;
  double next_wait_review_at_ = 0;
  std::optional<Probe> overtaken_probe_;  // while its survey is open
  std::optional<CallSearch> search_;
  bool is_searching_ = false;
  std::set<std::string> warned_topics_;
  std::vector<std::function<void(const std::string&)>> status_requests_;
};

}  // namespace ringrun::detail::control
