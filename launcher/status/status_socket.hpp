// How `ringrun status` finds a user's launchers. Each listens on an abstract Unix socket, which
// ends with its process and so never goes stale. Anyone can call or hold such a name, so both ends
// check the other's user.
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

// Non-blocking, as are the sockets below. Empty if that fails.
Descriptor listen_for_status();
// Those whose names claim this user, in this network namespace, by rising pid.
std::vector<StatusAddress> list_status_addresses();
// Leaves the reason for a failure in errno.
Descriptor try_connect_for_status(const StatusAddress& address);
bool is_same_user(const Descriptor& socket);

}  // namespace ringrun::detail
