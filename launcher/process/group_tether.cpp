#include "launcher/process/group_tether.hpp"

#include <fcntl.h>

#include <csignal>

#include "launcher/process/spawn.hpp"

namespace ringrun::detail {

GroupTether::GroupTether() : ends_(make_socket_pair()) {}

// Whichever end closes first is an event on the other, which signals its owner. The kernel holds
// the group itself and not its number, so a later group of that number is safe.
void GroupTether::attach(pid_t group) const {
  for (const int end : {ends_.first.get(), ends_.second.get()}) {
    ::fcntl(end, F_SETOWN, -group);
    ::fcntl(end, F_SETSIG, SIGKILL);
    ::fcntl(end, F_SETFL, O_ASYNC);
  }
}

}  // namespace ringrun::detail
