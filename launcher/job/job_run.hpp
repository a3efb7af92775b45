#pragma once

#include <exception>
#include <map>
#include <optional>

#include "launcher/job/parent_channel.hpp"
#include "launcher/job/shared_calls.hpp"
#include "launcher/job/tuning_server.hpp"
#include "launcher/job/universe.hpp"
#include "launcher/job/world_run.hpp"
#include "launcher/process/signal_watch.hpp"
#include "launcher/status/status_server.hpp"
#include "runtime/control/services/name_table.hpp"

namespace ringrun::detail {

// One job, from the launcher's side: its worlds, signals, output and verdict. It is over when all
// worlds have ended and the output has drained, unless it is then restarted. The verdict is printed
// without waiting for that.
class JobRun {
 public:
  JobRun(const LaunchOptions& options, const Job& job);
  JobRun(const LaunchOptions& options, std::vector<Host> hosts, Descriptor ticket_pipe);
  JobResult run();

 private:
  using OnLine = decltype(Job::on_line);

  // A spawn whose ranks have not all joined. Until then their failure is only the spawn's.
  struct PendingSpawn {
    std::string parent_port;
    control::Reply reply;
  };
  struct World {
    std::shared_ptr<WorldRun> run;
    std::optional<PendingSpawn> spawn;
  };

  JobRun(const LaunchOptions& options, Job job, OnLine on_line);
  JobOutput::Settings output_settings();

  World& add_world(LaunchOptions options, Job job);
  TraceFile& trace_file();
  WorldRun::Events events_of(int number);
  std::string label_of(int number) const;
  void take_verdict(int number, const control::Verdict& verdict);
  void take_digests(int number, int rank, const control::DigestBatch& batch);
  void hosts_done(int number);
  void remove_world(int number);
  void finish_if_over();

  // In job_run_requests.cpp.
  void take_rank_request(int number, int rank, const control::ServiceRequest& request,
                         const control::Reply& reply);
  void take_parent_request(const control::ServiceRequest& request, const control::Reply& reply);
  void lose_parent();
  void spawn(const control::ServiceRequest& request, int askers_host, const control::Reply& reply);
  static bool refuse_spawn(World& world, const std::string& reason);

  // In job_run_restart.cpp.
  void restart_or_stop();
  void forbid_restart(const std::string& reason, int exit_status);
  void give_up_restart();
  void restart();

  void time_out();
  void serve_status();  // in job_run_status.cpp
  void take_signal(int number);
  void tell_daemons(const DaemonMessage& message);
  void request_status(std::function<void(const std::string& text)> on_status,
                      bool with_stacks = true);
  void interrupt(int signal_number);
  void abandon_stuck_output();
  void suspend();
  void stop_until_continued();

  bool has_failed() const { return !result_.passed() || callers_exception_; }
  void cancel(const std::string& reason, int exit_status);  // no restart follows
  void fail(const std::string& verdict, int exit_status);
  void fail_all_ranks(const std::string& verdict, int exit_status);
  void print_verdict();
  void report_lingering();
  void note_killed(int number);

  const LaunchOptions& options_;
  const OnLine on_line_;
  control::JobKey key_ = control::JobKey::random();  // each attempt has its own
  Restarts restarts_;
  Universe universe_;
  control::NameTable names_;
  TuningServer tuning_;
  SharedCalls shared_calls_;
  std::optional<std::string> mismatch_;  // between worlds, while its verdict is held

  control::EventLoop loop_;
  std::optional<SignalWatch> signals_;  // from run() on, so that Ctrl-C ends a blocked set-up
  JobOutput output_;
  InputSource input_;
  std::optional<TraceFile> trace_file_;
  std::optional<StatusServer> status_server_;
  std::map<int, World> worlds_;  // by number
  int next_world_ = 0;
  std::optional<ParentChannel> parent_;
  bool has_parent_ = false;  // which may spawn more
  control::Reply parents_finish_;
  control::Timer time_limit_;
  control::Timer mismatch_delay_;
  control::Timer verdict_delay_;
  control::Timer output_deadline_;
  control::Timer suspend_deadline_;
  control::Timer restart_delay_;

  int hosts_to_suspend_ = 0;
  bool finishing_ = false;
  bool interrupted_ = false;
  control::Clock::time_point grace_ends_at_;  // once interrupted
  bool grace_is_cut_ = false;
  bool lingering_reported_ = false;
  bool verdict_is_due_ = false;
  std::shared_ptr<WorldRun> world_of_lost_host_;  // its starter's output is added to the verdict
  std::vector<std::string> last_warnings_;        // they follow the verdict
  JobResult result_;                              // of the present attempt
  std::optional<int> failed_world_;
  bool is_worth_a_restart_ = false;
  bool awaits_restart_ = false;
  std::optional<JobResult> cancellation_;  // the first, even if the attempt had failed before it
  std::exception_ptr callers_exception_;
};

}  // namespace ringrun::detail
