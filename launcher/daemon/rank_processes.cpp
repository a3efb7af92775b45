#include "launcher/daemon/rank_processes.hpp"

#include <sys/wait.h>

#include <csignal>

namespace ringrun::detail {

void RankProcesses::start(int rank, const SpawnRequest& request) {
  const GroupGuard& guard = guards_.emplace_back();
  const pid_t pid = spawn(request);
  guard.attach(pid);
  running_[pid] = {rank};
  report_({MessageType::started, rank, pid});
}

void RankProcesses::reap() {
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
    if (!intercept_ || !intercept_(pid, status)) note_change(pid, status);
  }
  if (!on_gone_ || !running_.empty()) return;
  if (has_children()) {
    for (const pid_t orphan : list_children()) terminate_group(::getpgid(orphan));
  } else {
    report_gone();
  }
}

void RankProcesses::note_change(pid_t pid, int wait_status) {
  const auto found = running_.find(pid);
  if (found == running_.end()) return;
  Rank& rank = found->second;
  if (WIFSTOPPED(wait_status)) {
    if (suspended_) return;
    rank.reported_stopped = true;
    report_({MessageType::stopped, rank.number, WSTOPSIG(wait_status)});
  } else if (WIFCONTINUED(wait_status)) {
    if (std::exchange(rank.reported_stopped, false)) report_({MessageType::continued, rank.number});
  } else {
    report_({MessageType::ended, rank.number, wait_status});
    running_.erase(found);
  }
}

std::map<int, pid_t> RankProcesses::pids() const {
  std::map<int, pid_t> by_rank;
  for (const auto& [pid, rank] : running_) by_rank[rank.number] = pid;
  return by_rank;
}

void RankProcesses::forward_signal(int number) {
  for (const auto& [pid, rank] : running_) signal_child(pid, number);
}

void RankProcesses::set_suspended(bool suspended) {
  suspended_ = suspended;
  for (const auto& [pid, rank] : running_) signal_child_group(pid, suspended ? SIGSTOP : SIGCONT);
}

void RankProcesses::end(std::chrono::milliseconds grace, control::Task on_gone) {
  constexpr std::chrono::seconds kUsualExitTime{3};
  if (!std::exchange(ending_, true)) {
    on_gone_ = std::move(on_gone);
    for (const auto& [pid, rank] : running_) terminate_group(::getpgid(pid));
    grace_timer_.after(grace, [this] { kill_all(); });
    lingering_timer_.after(kUsualExitTime, [this] { report_({MessageType::lingering}); });
    reap();
  }
  if (grace.count() == 0 && on_gone_) kill_all();
}

void RankProcesses::terminate_group(pid_t group) {
  if (!terminated_groups_.insert(group).second) return;
  signal_child_group(group, SIGTERM);
  signal_child_group(group, SIGCONT);
}

void RankProcesses::kill_all() {
  reap();  // those that have just ended need no SIGKILL
  if (!on_gone_) return;
  if (running_.empty()) report_({MessageType::killed});
  for (const auto& [pid, rank] : running_) {
    signal_child_group(pid, SIGKILL);
    report_({MessageType::killed, rank.number});
  }
  kill_descendants();
  while (!running_.empty()) note_change(running_.begin()->first, W_EXITCODE(0, SIGKILL));
  report_gone();
}

void RankProcesses::report_gone() {
  grace_timer_.cancel();
  lingering_timer_.cancel();
  std::exchange(on_gone_, {})();
}

}  // namespace ringrun::detail
