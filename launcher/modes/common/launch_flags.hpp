// The flags of `ringrun PROGRAM`, which every mode that starts a job takes too.
#pragma once

#include "launcher/job/job.hpp"
#include "launcher/modes/common/command_line.hpp"

namespace ringrun::detail {

// Call this after declaring the mode's own flags: a name that it has declared is skipped.
void add_launch_options(CommandLine& command, LaunchOptions& options);

// What a mode does in place of running `job` if --dry-run is given. Returns the exit status.
int print_dry_run(const CommandLine& command, const LaunchOptions& options, const Job& job);

// Two ranks, on the first two hosts or on the only one. Prints `notice` if hosts are left out.
Placement place_two_ends(const std::vector<Host>& hosts, std::string_view notice);

}  // namespace ringrun::detail
