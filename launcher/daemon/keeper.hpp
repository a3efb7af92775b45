// The keeper is the parent of a job's daemon. If either dies, the other ends the job's processes.
#pragma once

#include <functional>

#include "base/descriptor.hpp"

namespace ringrun::detail {

struct KeeperTimeouts {
  double exit_seconds = 0;     // for a daemon that is ending its job
  double renewal_seconds = 0;  // for one that has said that it carries on
};

// What a daemon writes to its keeper, once that has told it of the end of standard input.
enum class DaemonReport : char { carries_on, is_ending };

// Runs `daemon` in a child process, and returns its exit status once no descendant is left.
//
// `keeper_line` is a socket that reads EOF if the keeper dies, and a byte when the keeper's
// standard input has ended. Either the launcher is then done with this host, or only ssh has died.
// From then on the keeper continues the daemon whenever it is stopped, and kills it unless it
// finishes in time or keeps reporting on that socket that it carries on.
//
// The keeper closes its copy of `daemons_own`, so that the daemon's death closes it.
// The caller must have no other thread.
int run_under_keeper(const KeeperTimeouts& timeouts, Descriptor& daemons_own,
                     const std::function<int(Descriptor keeper_line)>& daemon);

}  // namespace ringrun::detail
