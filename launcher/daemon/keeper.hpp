// The keeper: a small process above a job's daemon. Whichever of the two survives cleans up.
#pragma once

#include <functional>

#include "base/descriptor.hpp"

namespace ringrun::detail {

// Runs `daemon` in a child process, and returns its exit status once no descendant is left.
// `keeper_alive` reaches its end if the keeper dies. The end of standard input means that the
// launcher is done with this host: the daemon then has `patience_seconds` to finish.
// The caller must have no other thread.
int run_under_keeper(double patience_seconds,
                     const std::function<int(Descriptor keeper_alive)>& daemon);

}  // namespace ringrun::detail
