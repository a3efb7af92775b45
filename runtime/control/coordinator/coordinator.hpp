// The one place that hears from every rank of a job. It starts the job, watches it, and gives its
// verdict. The launcher hosts it; under other launchers rank 0 does.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/control/diagnosis/verdict.hpp"
#include "runtime/control/wire/channel.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail::control {

struct CoordinatorSettings {
  std::vector<std::string> hosts;  // each rank's host, as verdicts name it
  std::optional<double> stall_timeout_seconds;
  bool has_daemons = true;  // whether rank_ended() and its like will be called

  // All three must be set.
  // Called at most once, just before the ranks are told. The host prints it and ends the job.
  std::function<void(const Verdict& verdict)> on_verdict;
  // A stopped or late rank or a wait cycle, for log_warning. The job goes on.
  std::function<void(const std::string& text)> on_warning;
  // The end of such a state, for log_notice.
  std::function<void(const std::string& text)> on_notice;
};

// Belongs to the thread that runs `io`, on which it keeps a timer until it is destroyed. Callbacks
// may run inside the calls below, and must not destroy it.
//
// Ranks need not join: a job of plain programs is judged by how its processes end. When
// rank_ended() returns for the last rank, on_verdict has been called if the job failed.
class Coordinator {
 public:
  Coordinator(asio::io_context& io, CoordinatorSettings settings);
  ~Coordinator();

  // Takes a channel whose dialler has Role::rank.
  void adopt(std::unique_ptr<Channel> channel);

  void rank_started(int rank, int pid);
  void rank_ended(int rank, int wait_status);  // as from waitpid
  void rank_stopped(int rank, int signal);
  void rank_continued(int rank);
  // Gives the verdict "host h2 (ranks 2-3) " + `what_happened`: "has not answered for 10 s".
  void host_lost(const std::string& host, const std::string& what_happened);

  // Gives a verdict that the host has reached itself, unless there is one already.
  void fail(const Verdict& verdict);
  // The host is ending the job at the user's wish: nothing that follows is a fault. The ranks can
  // still communicate while they save their work, until one of them is gone.
  void stand_down();

  // Asks all ranks where they are. Answers within a second, with lines for log_notice.
  void request_status(std::function<void(const std::string& text)> on_status);

  std::string describe_rank(int rank) const;  // "rank 2 (h2, pid 4711)"
  const std::optional<Verdict>& verdict() const noexcept;

  // Blocks until all that was sent to the ranks has arrived, for a second at most.
  void flush() noexcept;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ringrun::detail::control
