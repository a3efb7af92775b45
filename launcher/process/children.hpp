// Signalling one's own children, and nothing else.
//
// A child's id cannot be reused until its parent reaps it, so these ask the kernel whether the id
// is that of an unreaped child, and otherwise do nothing. Only the calling thread may reap.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <utility>
#include <vector>

#include "launcher/process/spawn.hpp"

namespace ringrun::detail {

sigset_t signal_set(const std::vector<int>& numbers);

void signal_child(pid_t pid, int number);
// The group must hold a child of this process, and not this process.
void signal_child_group(pid_t group, int number);

// The kernel kills the attached process group when the guard is destroyed or this process dies,
// even by SIGKILL. A parent-death signal would reach only the group's leader.
class GroupGuard {
 public:
  void attach(pid_t group) const;

 private:
  std::pair<Descriptor, Descriptor> ends_ = make_socket_pair();
};

// Orphaned descendants become this process's children, even those that called setsid.
void adopt_orphans();
bool has_children();
std::vector<pid_t> list_children();

// For a process that adopts orphans: kills and reaps until it has no descendant left. It gives up
// on those that it may not signal, or that are stuck in the kernel for seconds.
void kill_descendants();

}  // namespace ringrun::detail
