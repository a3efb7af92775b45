// The variables that ranks get. docs/launching.md lists the rules.
#pragma once

#include <string>

#include "launcher/daemon/protocol.hpp"

namespace ringrun::detail {

// What a program's ranks on one host share. `own` is the daemon's environment.
Environment host_environment(const HostPlan& plan, const Environment& own,
                             const Program& program = {});

// Sets torch.distributed's rendezvous variables, but keeps those that the user set.
void set_rendezvous(Environment& environment, const HostPlan& plan, const Program& program,
                    const std::string& address, int port);

void set_rank_identity(Environment& environment, const HostPlan& plan, int local_rank);
void set_locality(Environment& environment, const BindingPlan& binding, int local_rank);

}  // namespace ringrun::detail
