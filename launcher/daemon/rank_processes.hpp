#pragma once

#include <map>
#include <set>

#include "launcher/daemon/protocol.hpp"
#include "launcher/process/children.hpp"
#include "launcher/process/spawn.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail {

// A host's ranks and all that they start. The process must adopt orphans, and have no other child.
class RankProcesses {
 public:
  // `report` is told of each rank that has started, stopped, continued or ended, and of processes
  // that outlast their SIGTERM.
  RankProcesses(asio::io_context& io, SendMessage report)
      : report_(std::move(report)), grace_timer_(io), lingering_timer_(io) {}

  void start(int rank, const SpawnRequest& request);
  void reap();  // after SIGCHLD
  // It is shown each change of a process or a traced thread first, and says whether it took it.
  void intercept_changes(std::function<bool(pid_t pid, int wait_status)> intercept) {
    intercept_ = std::move(intercept);
  }
  std::map<int, pid_t> pids() const;  // of the ranks that run

  // Not to the rank's whole group, or a wrapper that forwards signals would deliver them twice.
  void forward_signal(int number);
  void set_suspended(bool suspended);

  // SIGTERM now and SIGKILL after `grace`. A second call may only shorten the grace to nothing.
  void end(std::chrono::milliseconds grace, control::Task on_gone);

 private:
  struct Rank {
    int number = 0;
    bool reported_stopped = false;
  };

  void note_change(pid_t pid, int wait_status);
  void terminate_group(pid_t group);
  void kill_all();
  void report_gone();

  SendMessage report_;
  std::function<bool(pid_t, int)> intercept_;
  control::Timer grace_timer_;
  control::Timer lingering_timer_;
  std::vector<GroupGuard> guards_;  // kept after a rank's end, as its group may outlive it
  std::map<pid_t, Rank> running_;
  std::set<pid_t> terminated_groups_;
  bool suspended_ = false;
  bool ending_ = false;
  control::Task on_gone_;
};

}  // namespace ringrun::detail
