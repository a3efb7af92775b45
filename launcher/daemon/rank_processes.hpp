#pragma once

#include <map>
#include <set>

#include "launcher/daemon/protocol.hpp"
#include "launcher/process/group_tether.hpp"
#include "launcher/process/spawn.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail {

// A host's ranks and all that they start. The process must adopt orphans, and have no other child.
class RankProcesses {
 public:
  // `report` is told of each rank that has started, stopped, continued or ended, and of processes
  // that outlast their SIGTERM.
  RankProcesses(asio::io_context& io, SendNote report);

  void start(int rank, const Spawn& request);
  void reap();  // after SIGCHLD

  // To each rank's own process only: a wrapper that passes signals on must not double them.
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

  SendNote report_;
  control::Timer grace_timer_;
  control::Timer lingering_timer_;
  std::vector<GroupTether> tethers_;  // kept after a rank's end, as its group may outlive it
  std::map<pid_t, Rank> running_;
  std::set<pid_t> terminated_groups_;
  bool suspended_ = false;
  bool ending_ = false;
  control::Task on_gone_;
};

}  // namespace ringrun::detail
