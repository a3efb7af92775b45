// What a mode is, and how its outcome becomes an exit status.
#pragma once

#include <exception>
#include <span>
#include <string_view>

#include "launcher/modes/common/command_line.hpp"

namespace ringrun::detail {

// A mode declares its flags, calls parse(), works, and returns the exit status. If it throws,
// run_mode() prints the error, and with --json a failure document. So a mode prints its own
// document last.
using ModeFunction = int(CommandLine& command);

struct Mode {
  std::string_view name;     // one word or two, as in "store put"
  std::string_view summary;  // empty for a worker, which --help leaves out
  ModeFunction* run = nullptr;
  // In place of `run`: the program in libexec/ringrun that has this mode. Large libraries are
  // linked only into such side programs, so that `ringrun` itself starts quickly.
  std::string_view side_program;
};

inline constexpr int kBadUsageStatus = 2;

// A failed job's own status, kBadUsageStatus for Fault::invalid_argument, and otherwise 1.
int exit_status_for(const std::exception& failure);

// Returns the exit status. A mode with no name is `ringrun` itself.
int run_mode(const Mode& mode, std::vector<std::string> arguments);

// The whole of a side program's main(). Its first argument is the name of one of `modes`.
int run_side_program(std::span<const Mode> modes, int argc, char** argv);

}  // namespace ringrun::detail
