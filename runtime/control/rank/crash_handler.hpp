// Holds a rank that crashes at the fault while its daemon takes its stack. The rank then dies of
// the same signal, with the same registers in its core dump.
#pragma once

#include "runtime/control/rank/stack_note.hpp"

namespace ringrun::detail::control {

// Handles only the signals that have no handler, and gives way to any that the program sets later.
// It lasts until the process ends.
void show_crashes_to(const StackAddress& daemon);

}  // namespace ringrun::detail::control
