// The frames of a Python program. They come from the interpreter's public C functions, which are
// found at run time, so nothing here depends on how a release lays out its objects.
#pragma once

#include <string_view>

#include "runtime/control/rank/stack_note.hpp"

namespace ringrun::detail::control {

bool has_python();

// Returns at once. A thread of its own waits for the interpreter's lock, as any other would, and
// then sends the frames of `thread`, or of the main thread if that has none.
void send_python_frames(const StackAddress& daemon, int thread);

// Those of this thread, for a signal handler. It must have called has_python() before.
std::string_view python_frames_of_crash() noexcept;

}  // namespace ringrun::detail::control
