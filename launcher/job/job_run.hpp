#pragma once

#include <exception>
#include <optional>

#include "launcher/job/daemon_channels.hpp"
#include "launcher/job/host_plans.hpp"
#include "launcher/job/pmi_exchange.hpp"
#include "launcher/process/signal_watch.hpp"
#include "launcher/start/starter_set.hpp"
#include "launcher/streams/input_source.hpp"
#include "launcher/streams/job_output.hpp"
#include "runtime/control/coordinator/coordinator.hpp"
#include "runtime/control/wire/connect.hpp"

namespace ringrun::detail {

// One job, from the launcher's side. However it ends, it takes the same steps: the daemons end
// their ranks and send the last output, the starters end, the output drains. The verdict is
// printed without waiting for these.
class JobRun {
 public:
  JobRun(const LaunchOptions& options, const Job& job);
  JobResult run();

 private:
  control::CoordinatorSettings coordinator_settings();
  JobOutput::Settings output_settings();
  void listen_and_start();

  void take_message(int host, const DaemonMessage& message);
  void take_rank_message(int host, const DaemonMessage& message);
  void hold_killed_rank(int rank, int wait_status);
  void host_ready(int host, const DaemonMessage& message);
  void host_lost(int host, const std::string& what_happened);
  void forward_input();
  void blame_rank(int rank, std::string_view what, int exit_status);
  void print_verbose(const std::string& text);

  void time_out();
  void take_signal(int number);
  void interrupt(int signal_number);
  void abandon_stuck_output();
  void suspend();
  void stop_until_continued();

  void cancel(const std::string& reason, int exit_status);
  void fail(const std::string& verdict, int exit_status);
  void end_ranks();
  void finish_if_hosts_are_done();
  void print_verdict();
  void report_lingering();
  void report_killed();

  const LaunchOptions& options_;
  const Job& job_;
  const std::vector<JobHost> hosts_;
  const std::vector<int> host_of_rank_;
  const HostPlans plans_;

  control::EventLoop loop_;
  StarterSet starters_;
  SignalWatch signals_;
  JobOutput output_;
  InputSource input_;
  control::Coordinator coordinator_;
  DaemonChannels daemons_;
  PmiExchange pmi_;
  std::optional<control::Listener> listener_;
  control::Timer time_limit_;
  control::Timer verdict_delay_;
  control::Timer output_deadline_;
  control::Timer suspend_deadline_;
  control::Timer killed_ranks_delay_;
  std::vector<int> killed_ranks_;
  std::vector<int> ranks_past_grace_;
  std::vector<int> hosts_past_grace_;  // where only the ranks' descendants were left

  std::size_t hosts_ready_ = 0;
  int master_port_ = 0;
  int ranks_ended_ = 0;
  int hosts_to_suspend_ = 0;
  bool ending_ = false;
  bool finishing_ = false;
  bool interrupted_ = false;
  control::Clock::time_point grace_ends_at_;  // once interrupted
  bool grace_is_cut_ = false;
  bool lingering_reported_ = false;
  bool verdict_is_due_ = false;
  std::optional<int> lost_host_;  // the tail of its starter's output is added to the verdict
  JobResult result_;
  std::exception_ptr callers_exception_;
};

}  // namespace ringrun::detail
