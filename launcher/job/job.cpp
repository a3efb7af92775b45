#include "launcher/job/job.hpp"

#include <cstdio>

#include "launcher/cli/command_line.hpp"
#include "launcher/job/job_run.hpp"

namespace ringrun::detail {
namespace {

std::string describe_route(const JobHost& target) {
  const Host& host = *target.host;
  switch (target.route) {
    case Route::fork: return "this host";
    case Route::slurm: return "srun";
    case Route::standing_daemon: return "standing daemon, port " + std::to_string(host.daemon_port);
    case Route::ssh: break;
  }
  return "ssh" + (host.user.empty() ? "" : " as " + host.user) +
         (host.ssh_port == 0 ? "" : ", port " + std::to_string(host.ssh_port));
}

void print_placement(const Job& job) {
  for (const JobHost& host : hosts_with_ranks(job.placement)) {
    std::printf("%s: %s (%s)\n", host.host->name.c_str(), format_ranks(host.ranks).c_str(),
                describe_route(host).c_str());
  }
  std::string command = job.is_worker ? "command: ringrun" : "command:";
  for (const std::string& word : job.command) command.append(" ").append(quote(word));
  std::puts(command.c_str());
}

}  // namespace

JobResult run_job(const LaunchOptions& options, const Job& job) {
  if (job.placement.size() == 0 || job.command.empty()) {
    throw Error(Fault::invalid_argument, "a job needs a rank and a program");
  }
  if (options.dry_run) {
    print_placement(job);
    throw Finished{};
  }
  raise_descriptor_limit();
  return JobRun(options, job).run();
}

}  // namespace ringrun::detail
