// Which process is a rank's program, when a wrapper stands between it and the daemon.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <vector>

namespace ringrun::detail {

class ProcessTree {
 public:
  // `child` or one of its descendants. `joined_pid` is what that process calls itself, perhaps in a
  // namespace of its own. If it is 0, a process that waits for its only child counts as a wrapper.
  pid_t find_program(pid_t child, pid_t joined_pid);

 private:
  const std::vector<pid_t>& children_of(pid_t parent);

  std::optional<std::map<pid_t, std::vector<pid_t>>> children_;  // read on first use
};

// The rank whose process is `pid` or an ancestor of it.
std::optional<int> rank_above(pid_t pid, const std::map<int, pid_t>& pid_of_rank);

// The thread of `process` that calls itself `own_id`, unless it is one of ringrun's, which shows
// nothing of the program. Or else the main thread.
pid_t find_thread(pid_t process, pid_t own_id);

}  // namespace ringrun::detail
