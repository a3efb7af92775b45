// What `ringrun NAME ...` can do. Each mode has a file in this folder and a row in modes.cpp.
#pragma once

#include <span>
#include <string_view>

#include "launcher/modes/common/command_line.hpp"

namespace ringrun::detail {

// A mode declares its flags, calls parse(), works, and returns the exit status. Or it throws, and
// main() prints the error: Fault::invalid_argument gives status 2, and anything else 1. With --json
// main() then prints the document too, so a mode prints its own last.
using ModeFunction = int(CommandLine& command);

struct Mode {
  std::string_view name;     // one word or two, as in "store put"
  std::string_view summary;  // empty for a worker, which --help leaves out
  ModeFunction* run;
};

std::span<const Mode> mode_table();

// `ringrun [options] PROGRAM`, for a line that starts with no mode's name.
ModeFunction run_launch;

}  // namespace ringrun::detail
