#include "launcher/job/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/descriptor_limit.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "collectives/algorithms/catalogue.hpp"
#include "launcher/daemon/key_file.hpp"
#include "launcher/job/job_run.hpp"
#include "runtime/options/algorithm_files.hpp"

namespace ringrun::detail {
namespace {

std::string describe_start(const JobHost& target) {
  const Host& host = *target.host;
  switch (target.method) {
    case StartMethod::fork: return "this host";
    case StartMethod::slurm: return "srun";
    case StartMethod::standing_daemon:
      return fmt::format("standing daemon, port {}", host.daemon_port);
    case StartMethod::ssh: break;
  }
  return "ssh" + (host.user.empty() ? "" : " as " + host.user) +
         (host.ssh_port == 0 ? "" : fmt::format(", port {}", host.ssh_port));
}

std::string describe_commands(const Job& job) {
  const std::vector<Program> programs = programs_of(job);
  std::string text;
  for (const Program& program : programs) {
    text += text.empty() ? "command" : "\ncommand";
    if (programs.size() > 1) {
      const bool is_last = &program == &programs.back();
      const int end = is_last ? job.placement.size() : programs[program.number + 1].first_rank;
      std::vector<int> ranks(end - program.first_rank);
      std::iota(ranks.begin(), ranks.end(), program.first_rank);
      text += " of " + format_ranks(std::move(ranks));
    }
    text += job.is_worker ? ": ringrun" : ":";
    for (const std::string& word : program.command) text.append(" ").append(quote(word));
  }
  return text;
}

// Otherwise each rank would find the mistake, and one of them be blamed for it.
void check_algorithm_options(const LaunchOptions& options, const Placement& placement) {
  Options runtime = options.runtime;
  if (!runtime.algorithm.empty()) check_algorithm_name(runtime.algorithm, "--algorithm");
  // An inherited variable may name a file that only the ranks can see.
  const auto was_given = [&options](const char* variable) {
    const auto found = options.variables.find(variable);
    return found != options.variables.end() && !found->second.empty();
  };
  if (!was_given("RINGRUN_TUNING")) runtime.tuning_file.clear();
  if (!was_given("RINGRUN_SCHEDULE")) runtime.schedule_files.clear();
  TuningTable tuning;
  if (!runtime.tuning_file.empty()) tuning = load_tuning(runtime.tuning_file);
  for (const TableSchedule& schedule : tuning.schedules)
    verify_table_schedule(runtime.tuning_file, schedule, tuning.rules);
  const std::vector<LoadedSchedule> schedules = load_schedules(runtime.schedule_files);
  // In a real run rank 0 says this, since it knows which hosts share memory.
  if (!options.dry_run) return;
  warn_of_unfit_schedules(runtime, schedules, placement.size());
  if (runtime.tuning_file.empty()) return;
  const std::string warning =
      describe_unfit_table(runtime.tuning_file, tuning, placement.host_names(),
                           static_cast<int>(hosts_with_ranks(placement).size()));
  if (!warning.empty()) log_warning(warning);
}

// Otherwise the mistake would show only when the spare is needed.
void check_spares_key(const LaunchOptions& options, const Placement& placement) {
  const auto spare = std::ranges::find_if(placement.spares, &Host::daemon_port);
  if (options.max_restarts == 0 || spare == placement.spares.end()) return;
  if (options.key_file.empty()) {
    throw Error(
        Fault::invalid_argument,
        fmt::format("the spare {} has a daemon_port, and no --key-file was given", spare->name),
        "give the file that its standing daemon was started with");
  }
  read_key_file(options.key_file);
}

}  // namespace

std::vector<std::string> Placement::host_names() const {
  std::vector<std::string> names;
  names.reserve(host_of_rank.size());
  for (const int number : host_of_rank) names.push_back(hosts.at(number).name);
  return names;
}

JobResult run_job(const LaunchOptions& options, const Job& job,
                  const std::function<void(const JobResult&)>& on_end) {
  if (job.placement.size() == 0 || (job.command.empty() && job.programs.empty())) {
    throw Error(Fault::invalid_argument, "a job needs a rank and a program");
  }
  check_algorithm_options(options, job.placement);
  check_spares_key(options, job.placement);
  raise_descriptor_limit();
  JobRun job_run(options, job);
  JobResult result = job_run.run();
  if (on_end) on_end(result);
  return result;
}

JobResult run_job_for_parent(const LaunchOptions& options, std::vector<Host> hosts,
                             Descriptor ticket_pipe) {
  raise_descriptor_limit();
  return JobRun(options, std::move(hosts), std::move(ticket_pipe)).run();
}

std::string describe_job(const LaunchOptions& options, const Job& job, bool as_json) {
  check_algorithm_options(options, job.placement);
  std::string text;
  nlohmann::json document{{"dry_run", true}};
  for (const JobHost& host : hosts_with_ranks(job.placement)) {
    const std::string method = describe_start(host);
    text += fmt::format("{}: {} ({})\n", host.host->name, format_ranks(host.ranks), method);
    document["hosts"].push_back(host.host->name);
    document["ranks"].push_back(host.ranks);
  }
  for (const Host& spare : job.placement.spares) {
    if (job.is_worker) break;
    text +=
        fmt::format("{}: spare ({})\n", spare.name, describe_start({&spare, start_method(spare)}));
  }
  text += describe_commands(job);
  return as_json ? document.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) : text;
}

}  // namespace ringrun::detail
