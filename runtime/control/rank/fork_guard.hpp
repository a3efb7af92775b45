// Closes descriptors in forked children. A child that kept a rank's control socket open would hide
// the rank's death from the coordinator.
#pragma once

namespace ringrun::detail::control {

void close_on_fork(int descriptor);
void forget_close_on_fork(int descriptor);  // before the descriptor is closed

}  // namespace ringrun::detail::control
