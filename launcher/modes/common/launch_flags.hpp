// The flags of `ringrun PROGRAM`, which every mode that starts a job takes too.
#pragma once

#include "launcher/modes/common/command_line.hpp"
#include "launcher/start/launch_options.hpp"

namespace ringrun::detail {

// Call this after declaring the mode's own flags: a name that the mode took stays the mode's.
void add_launch_options(CommandLine& command, LaunchOptions& options);

}  // namespace ringrun::detail
