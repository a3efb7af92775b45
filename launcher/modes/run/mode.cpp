#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"
#include "launcher/job/job.hpp"
#include "launcher/modes/common/launch_flags.hpp"
#include "launcher/modes/modes.hpp"

namespace ringrun::detail {
namespace {

std::string list_of_modes() {
  std::string text = "Modes (see `ringrun MODE --help`):";
  for (const Mode& mode : mode_table()) {
    if (!mode.summary.empty()) text += fmt::format("\n  {:13} {}", mode.name, mode.summary);
  }
  return text;
}

void hint_at_misplaced_mode(const std::string& program) {
  const bool is_mode = std::ranges::any_of(mode_table(), [&program](const Mode& mode) {
    return !mode.summary.empty() && split(mode.name, ' ').front() == program;
  });
  if (!is_mode) return;
  log_notice(fmt::format("{} is a mode; put the mode first, as in `ringrun {} [OPTIONS]`",
                         quote(program), program));
}

}  // namespace

int run_launch(CommandLine& command) {
  LaunchOptions options;
  Job job;
  command.version_flag("--version");
  add_launch_options(command, options);
  command.program(job.command);
  command.footer(list_of_modes());
  if (!command.parse()) return 0;
  if (job.command.empty()) {
    throw Error(Fault::invalid_argument, "no program was given",
                "run `ringrun -np N PROGRAM [ARGS...]`, or see `ringrun --help`");
  }
  job.placement = place_ranks(options);
  if (options.dry_run) return print_dry_run(command, options, job);
  constexpr int kNoSuchProgramStatus = 127;
  const int exit_status = run_job(options, job).exit_status;
  if (exit_status == kNoSuchProgramStatus) hint_at_misplaced_mode(job.command.front());
  return exit_status;
}

}  // namespace ringrun::detail
