// Making an intercommunicator of two groups that may be in different worlds, and know nothing of
// each other.
#pragma once

#include <functional>
#include <string>

#include "bindings/mpi/core/comm.hpp"

namespace ringrun::detail::mpi {

// Gives a leader's greeting to the other leader, and returns that one's. If it fails, so does the
// call, on all ranks of the group.
using GreetingTrade = std::function<std::string(const std::string& greeting)>;

// Collective over both groups. Only `leader` calls `trade`. Its greeting holds secrets, which are
// sealed if `is_leader_in_this_job` says that the other leader can unseal them.
Ref<Comm> meet_other_group(const Comm& local, int leader, const GreetingTrade& trade,
                           bool is_leader_in_this_job = false);

}  // namespace ringrun::detail::mpi
