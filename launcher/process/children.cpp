#include "launcher/process/children.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>

namespace ringrun::detail {
namespace {

bool has_child(idtype_t kind, pid_t id) {
  siginfo_t ignored{};
  return ::waitid(kind, id, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

sigset_t signal_set(const std::vector<int>& numbers) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int number : numbers) ::sigaddset(&set, number);
  return set;
}

void signal_child(pid_t pid, int number) {
  if (pid > 1 && has_child(P_PID, pid)) ::kill(pid, number);
}

void signal_child_group(pid_t group, int number) {
  if (group > 1 && group != ::getpgrp() && has_child(P_PGID, group)) ::kill(-group, number);
}

// Closing either end of the socket pair makes the kernel signal the owner of the other. F_SETOWN
// refers to the group itself and not to its id, so a later group with the same id is safe.
void GroupGuard::attach(pid_t group) const {
  for (const int end : {ends_.first.get(), ends_.second.get()}) {
    ::fcntl(end, F_SETOWN, -group);
    ::fcntl(end, F_SETSIG, SIGKILL);
    ::fcntl(end, F_SETFL, O_ASYNC);
  }
}

void adopt_orphans() {
  if (::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) throw_system_error("become a subreaper");
}

bool has_children() { return has_child(P_ALL, 0); }

std::vector<pid_t> list_children() {
  std::vector<pid_t> children;
  if (!has_children()) return children;
  // Many kernels lack /proc/self/task/*/children, and asking waitid is cheaper than reading stat.
  const std::unique_ptr<DIR, int (*)(DIR*)> processes(::opendir("/proc"), ::closedir);
  while (const dirent* entry = processes ? ::readdir(processes.get()) : nullptr) {
    const auto pid = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    if (pid > 1 && has_child(P_PID, pid)) children.push_back(pid);
  }
  return children;
}

void kill_descendants() {
  constexpr timespec kTimeout{.tv_sec = 5, .tv_nsec = 0};
  const sigset_t child_ended = signal_set({SIGCHLD});
  sigset_t before;
  ::sigprocmask(SIG_BLOCK, &child_ended, &before);
  while (true) {
    while (::waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    const std::vector<pid_t> children = list_children();
    if (children.empty()) break;
    for (const pid_t child : children) {
      signal_child_group(child, SIGKILL);
      signal_child(child, SIGKILL);
    }
    if (::sigtimedwait(&child_ended, nullptr, &kTimeout) < 0 && errno == EAGAIN) break;
  }
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace ringrun::detail
