// Signalling one's own children, and nothing else.
//
// A child's id cannot be reused until its parent reaps it, so these ask the kernel whether the id
// is that of an unreaped child, and otherwise do nothing. Only the calling thread may reap.
#pragma once

#include <sys/types.h>

#include <vector>

namespace ringrun::detail {

void signal_child(pid_t pid, int number);
// The group must hold a child of this process, and not this process.
void signal_child_group(pid_t group, int number);

// Orphaned descendants become this process's children, even those that called setsid.
void adopt_orphans();
bool has_children();
std::vector<pid_t> list_children();

// For a process that adopts orphans: kills and reaps until it has no descendant left. It gives up
// on those that it may not signal, or that are stuck in the kernel for seconds.
void kill_descendants();

}  // namespace ringrun::detail
