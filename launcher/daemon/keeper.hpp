// The keeper is the parent of a job's daemon. If either dies, the other ends the job's processes.
#pragma once

#include <functional>

#include "base/descriptor.hpp"

namespace ringrun::detail {

// Runs `daemon` in a child process, and returns its exit status once no descendant is left.
// `keeper_alive` reads EOF if the keeper dies. EOF on standard input means that the
// launcher is done with this host: the daemon then has `timeout_seconds` to finish.
// The keeper closes its copy of `daemons_own`, so that the daemon's death closes it.
// The caller must have no other thread.
int run_under_keeper(double timeout_seconds, Descriptor& daemons_own,
                     const std::function<int(Descriptor keeper_alive)>& daemon);

}  // namespace ringrun::detail
