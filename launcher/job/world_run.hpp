#pragma once

#include <array>
#include <memory>
#include <optional>

#include "launcher/job/daemon_channels.hpp"
#include "launcher/job/host_plans.hpp"
#include "launcher/job/pmi_exchange.hpp"
#include "launcher/job/restarts.hpp"
#include "launcher/job/world_trace.hpp"
#include "launcher/start/starter_set.hpp"
#include "launcher/streams/input_source.hpp"
#include "launcher/streams/job_output.hpp"
#include "runtime/control/coordinator/coordinator.hpp"
#include "runtime/control/wire/connect.hpp"

namespace ringrun::detail {

// One world of a job, with its own daemons and coordinator: the ranks that the job starts with, or
// those of one spawn. However it ends, it takes the same steps: the daemons end their ranks and
// send the last output, and then the starters end.
class WorldRun : public std::enable_shared_from_this<WorldRun> {
 public:
  // None of these may destroy the world.
  struct Events {
    std::function<void(const control::Verdict& verdict)> on_verdict;  // it should call end()
    std::function<void(std::string_view level, const std::string& text)> on_message;
    control::Router::OnRequest on_request;  // its reply may outlive the world
    std::function<void(int rank, const control::DigestBatch& batch)> on_digests;
    control::Task on_host_suspended;
    control::Task on_lingering;
    control::Task on_hosts_done;  // no process is left, and all output has come
    control::Task on_ended;
  };

  // Reads the key file and resolves names, and starts nothing.
  WorldRun(control::EventLoop& loop, JobOutput& output, InputSource& input, int number,
           LaunchOptions options, Job job, Events events);

  void trace_into(TraceFile& file) { trace_.emplace(file, number_, job_.placement); }
  void start(const control::JobKey& key);
  void end(bool has_failed);
  void reap() { starters_.reap(); }  // after SIGCHLD
  void tell_daemons(const DaemonMessage& message) { daemons_.send(kAllHosts, message); }

  const Job& job() const noexcept { return job_; }
  control::Coordinator& coordinator() noexcept { return coordinator_; }
  int open_daemons() const { return daemons_.open_count(); }
  bool have_ranks_ended() const { return coordinator_.have_ranks_ended(); }
  bool are_hosts_done() const noexcept { return are_hosts_done_; }

  // If a lost host ended the world: what its starter printed, to follow the verdict.
  bool has_lost_host() const noexcept { return lost_host_.has_value(); }
  std::string lost_host_output() { return lost_host_ ? starters_.output_tail(*lost_host_) : ""; }
  // What needed SIGKILL, such as "ranks 1,3", or nothing.
  std::string name_killed() const;
  // Once it has ended. The blame of its verdict counts only if that was the job's verdict too.
  Aftermath aftermath(bool has_failed_the_job) const;

 private:
  control::CoordinatorSettings coordinator_settings();
  control::Router::OnRequest request_relay();
  DaemonChannels::Events daemon_events();

  void take_message(int host, const DaemonMessage& message);
  void take_rank_message(int host, const DaemonMessage& message);
  void take_output(int host, const DaemonMessage& message);
  void give_credit(int host, OutputStream stream, int bytes);
  void hold_killed_rank(int rank, int wait_status);
  void host_ready(int host, const DaemonMessage& message);
  void start_ranks_if_ready();
  void host_lost(int host, const std::string& what_happened);
  void host_not_started(int host, const std::string& verdict, int exit_status);
  void host_refused(int host, const DaemonMessage& message);
  void forward_input();
  void blame_rank(int rank, std::string_view what, int exit_status);
  void print_verbose(const std::string& text) const;
  void finish_if_hosts_are_done();

  control::EventLoop& loop_;
  JobOutput& output_;
  InputSource& input_;
  const int number_;
  const LaunchOptions options_;
  const Job job_;
  const Events events_;
  const std::vector<JobHost> hosts_;
  const std::vector<int> host_of_rank_;
  const HostPlans plans_;

  StarterSet starters_;
  control::Coordinator coordinator_;
  DaemonChannels daemons_;
  PmiExchange pmi_;
  std::optional<WorldTrace> trace_;
  std::optional<control::Listener> listener_;
  std::chrono::seconds time_to_handle_verdict_{0};
  control::Timer end_delay_;
  control::Timer killed_ranks_delay_;
  std::vector<std::array<int, 2>> owed_credit_bytes_;  // by host and OutputStream
  std::vector<int> killed_ranks_;
  std::vector<int> ranks_past_grace_;
  std::vector<int> hosts_past_grace_;    // where only the ranks' descendants were left
  std::map<int, HostTrouble> troubles_;  // by host

  std::uint64_t public_number_ = 0;  // of its key
  std::size_t hosts_ready_ = 0;
  int master_port_ = 0;
  bool is_ending_ = false;
  bool has_failed_ = false;
  bool are_hosts_done_ = false;
  std::optional<int> lost_host_;
};

}  // namespace ringrun::detail
