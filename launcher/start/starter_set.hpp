#pragma once

#include <list>
#include <map>

#include "launcher/start/starter.hpp"

namespace ringrun::detail {

// Starts the daemons of all a job's hosts, in parallel, and says which could not be started.
class StarterSet {
 public:
  // `verdict` names the host and the stage, and quotes the starter's output.
  using OnFailure = std::function<void(int host, const std::string& verdict, int exit_status)>;
  // Takes the connection to a daemon on this host, which need not dial.
  using OnChannel = std::function<void(std::unique_ptr<control::Channel> channel)>;

  // Reads the key file and resolves standing daemons' names, which may block. Starts nothing.
  StarterSet(asio::io_context& io, const LaunchOptions& options, const std::vector<JobHost>& hosts,
             OnChannel on_channel, OnFailure on_failure);

  void start(const control::JobKey& key, std::uint16_t launcher_port);
  void note_progress(int host, DaemonStage stage);
  void start_no_more() { stopped_ = true; }
  void reap();  // after SIGCHLD

  // `on_ended` runs, perhaps at once, when all starters have ended.
  void release(control::Task on_ended);

  // Indented lines to end a verdict with, if the host's starter said anything.
  std::string output_tail(int host);
  bool has_keeper_ended(int host) const;  // as far as is known

 private:
  // One starter. Only srun has several hosts.
  struct Attempt {
    explicit Attempt(asio::io_context& io) : deadline(io) {}

    std::vector<int> hosts;
    std::size_t hosts_awaited = 0;
    std::unique_ptr<Starter> starter;
    control::Timer deadline;
    bool running = false;
  };

  void start_more();
  std::unique_ptr<Starter> make_starter(const Attempt& attempt, Starter::OnEnd on_end);
  void starter_ended(Attempt& attempt, const std::string& how, int exit_status);
  void fail(Attempt& attempt, const std::string& what, int exit_status);
  const JobHost& first_awaited(const Attempt& attempt) const;

  asio::io_context& io_;
  const LaunchOptions& options_;
  const std::vector<JobHost>& hosts_;
  OnChannel on_channel_;
  OnFailure on_failure_;
  StartOrder order_;
  std::map<int, StandingDaemonAddress> standing_;
  std::map<int, std::string> unresolved_;
  std::list<Attempt> attempts_;
  std::list<Attempt>::iterator next_;
  std::vector<Attempt*> attempt_of_host_;
  std::vector<DaemonStage> stages_;
  std::size_t starting_ = 0;
  std::size_t running_ = 0;
  bool stopped_ = false;
  control::Task on_ended_;
};

}  // namespace ringrun::detail
