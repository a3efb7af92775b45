#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "launcher/job/job.hpp"
#include "launcher/job/report_file.hpp"
#include "launcher/job_line/app_file.hpp"
#include "launcher/job_line/job_line.hpp"
#include "launcher/modes/common/launch_flags.hpp"
#include "launcher/modes/modes.hpp"
#include "launcher/process/spawn.hpp"

namespace ringrun::detail {
namespace {

constexpr std::string_view kJobScriptHelp =
    "Several programs in one job: -np 1 ./a : -np 2 ./b\n"
    "The usual flags of Open MPI, MPICH and Intel MPI work too; see job-scripts.md in the "
    "docs.\n\n";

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

// The variables of MPICH's and Intel MPI's launchers. A flag overrides them.
void apply_timeout_variables(const CommandLine& command, LaunchOptions& options) {
  for (const char* name : {"I_MPI_JOB_TIMEOUT", "MPIEXEC_TIMEOUT"}) {
    const char* value = std::getenv(name);
    if (value == nullptr || *value == '\0' || command.given("--timeout")) continue;
    options.timeout_seconds = std::string_view(value) == "-1" ? 0 : parse_seconds(value, name);
  }
}

// Intel MPI's scripts place and pin ranks with variables, which they export or give to -genv.
// Exported ones count only under the MPI names, since a login script may set them for Intel MPI.
void apply_intel_variables(LaunchOptions& options, bool reads_environment, JobLine& line) {
  const auto value_of = [&](const char* name) -> std::string {
    if (const auto given = options.variables.find(name); given != options.variables.end()) {
      return given->second;
    }
    const char* exported = reads_environment ? std::getenv(name) : nullptr;
    return exported != nullptr ? exported : "";
  };
  const std::string per_host = value_of("I_MPI_PERHOST");
  if (per_host.starts_with("all")) {
    line.unused.push_back("I_MPI_PERHOST=" + per_host);
  } else if (!per_host.empty() && !options.ranks_per_host) {
    options.ranks_per_host = parse_integer(per_host, "I_MPI_PERHOST", 1, kMostRanks);
  }
  for (const char* name : {"I_MPI_PIN_DOMAIN", "I_MPI_PIN_PROCESSOR_LIST", "I_MPI_FABRICS"}) {
    const std::string value = value_of(name);
    if (!value.empty()) line.unused.push_back(fmt::format("{}={}", name, value));
  }
}

void report_unused_flags(const std::vector<std::string>& flags) {
  std::string list;
  for (const std::string& flag : flags) list.append(list.empty() ? "" : ", ").append(quote(flag));
  if (list.empty()) return;
  log_notice(
      fmt::format("{} {} no effect under ringrun", list, flags.size() == 1 ? "has" : "have"));
}

// CommandLine has read the first program's -np and --wdir as if they were the job's.
void settle_first_program(JobLine& line, LaunchOptions& options) {
  ProgramRequest& first = line.programs.front();
  first.ranks = options.ranks;
  if (line.programs.size() > 1) first.program.directory = std::exchange(options.directory, {});
  if (options.directory.empty()) options.directory = line.directory;
}

Job job_of(const JobLine& line, const LaunchOptions& options) {
  Job job{place_programs(options, line.programs)};
  for (const ProgramRequest& request : line.programs) job.programs.push_back(request.program);
  return job;
}

int run_and_report(const JobLine& line, const LaunchOptions& options,
                   const std::string& report_path) {
  std::optional<ReportFile> report;
  if (!report_path.empty()) report.emplace(report_path);
  const auto write_report = [&report](const JobResult& result) {
    if (report) report->write(result);
  };
  try {
    const int exit_status = run_job(options, job_of(line, options), write_report).exit_status;
    if (exit_status == kNotFoundStatus) hint_at_misplaced_mode(line.programs[0].program.command[0]);
    return exit_status;
  } catch (const std::exception& failure) {
    write_report({exit_status_for(failure), failure.what()});
    throw;
  }
}

int launch(CommandLine& command, bool has_mpi_name) {
  LaunchOptions options;
  command.version_flag("--version");
  add_launch_options(command, options);
  command.group("Hosts and ranks");
  command.text("--rankfile", "FILE", "Open MPI's rankfile: each rank's host and cores",
               options.rankfile);
  command.group("Processes");
  command.text("--trace", "FILE", "Write a timeline of all ranks' latest calls, for Perfetto",
               options.trace_file);
  command.flag("--replace-mpi", "Run programs built for MPICH or Open MPI on ringrun's MPI library",
               options.replace_mpi);
  command.integer("--max-restarts", "Start all ranks again after a failure, at most this often",
                  options.max_restarts, 0, INT32_MAX);
  command.text("--log-dir", "DIR", "Also write each rank's output to DIR/RANK.out and RANK.err",
               options.log_folder);
  std::string report_path;
  command.text("--report", "FILE", "Write the job's outcome and each rank's waits there, as JSON",
               report_path);
  std::vector<std::string> no_words;
  command.program(no_words);  // for --help
  command.footer(std::string(kJobScriptHelp) + list_of_modes());

  JobLine line = parse_job_line(
      command.arguments(),
      {has_mpi_name, [&command](const std::string& flag) { return command.awaits_value(flag); },
       [](const std::string& path) { return read_file(path, kMostAppFileBytes); }});
  command.replace_arguments(line.options);
  if (!command.parse()) return 0;
  if (line.programs.front().program.command.empty()) {
    throw Error(Fault::invalid_argument, "no program was given",
                "run `ringrun -np N PROGRAM [ARGS...]`, or see `ringrun --help`");
  }
  apply_intel_variables(options, has_mpi_name, line);
  report_unused_flags(line.unused);
  apply_timeout_variables(command, options);
  settle_first_program(line, options);
  if (options.dry_run) return print_dry_run(command, options, job_of(line, options));
  return run_and_report(line, options, report_path);
}

}  // namespace

int run_launch(CommandLine& command) { return launch(command, false); }
int run_mpiexec(CommandLine& command) { return launch(command, true); }

}  // namespace ringrun::detail
