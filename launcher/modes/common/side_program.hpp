// Modes that need large libraries live in programs of their own, in libexec/ringrun, so that
// `ringrun` itself stays quick to start.
#pragma once

#include <span>
#include <string_view>

#include "launcher/modes/modes.hpp"

namespace ringrun::detail {

// In `ringrun`: becomes `program`, which is to run the mode of this name with the same arguments.
// Throws if the build left the program out.
[[noreturn]] void hand_over(std::string_view program, std::string_view mode, CommandLine& command);

// The whole of that program's main(). Its modes behave as those of `ringrun` do.
int run_side_program(std::span<const Mode> modes, int argc, char** argv);

}  // namespace ringrun::detail
