#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/log.hpp"
#include "launcher/job/job.hpp"
#include "launcher/modes/common/launch_flags.hpp"
#include "launcher/modes/modes.hpp"

namespace ringrun::detail {
namespace {

std::string list_of_modes() {
  constexpr std::size_t kNameColumns = 14;
  std::string text = "Modes (see `ringrun MODE --help`):";
  for (const Mode& mode : mode_table()) {
    if (mode.summary.empty()) continue;
    std::string name(mode.name);
    name.resize(std::max(kNameColumns, name.size() + 1), ' ');
    text += fmt::format("\n  {}{}", name, mode.summary);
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
  command.option("--version", "", "Print the version", [](auto, auto) {
    std::puts("ringrun " RINGRUN_VERSION_TEXT);
    throw Finished{};
  });
  add_launch_options(command, options);
  command.program(job.command);
  command.footer(list_of_modes());
  command.parse();
  if (job.command.empty()) {
    throw Error(Fault::invalid_argument, "no program was given",
                "run `ringrun -np N PROGRAM [ARGS...]`, or see `ringrun --help`");
  }
  job.placement = place_ranks(options);
  constexpr int kNoSuchProgramStatus = 127;
  const int exit_status = run_job(options, job).exit_status;
  if (exit_status == kNoSuchProgramStatus) hint_at_misplaced_mode(job.command.front());
  return exit_status;
}

}  // namespace ringrun::detail
