// How `ringrun status` finds a user's launchers. Each listens on an abstract Unix socket, which
// never goes stale.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace ringrun::detail {

struct StatusAddress {
  std::string name;
  pid_t pid = 0;  // as the name says
};

// Non-blocking. Empty if that fails.
Descriptor listen_for_status();
// Those whose names claim this user, in this network namespace, by rising pid.
std::vector<StatusAddress> list_status_addresses();

}  // namespace ringrun::detail
