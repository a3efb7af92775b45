#include "launcher/job/host_plans.hpp"

#include <fmt/format.h>

#include "launcher/daemon/pmi_server.hpp"
#include "launcher/process/spawn.hpp"
#include "launcher/streams/trace_file.hpp"

namespace ringrun::detail {

std::vector<JobHost> hosts_with_ranks(const Placement& placement) {
  std::vector<JobHost> hosts;
  std::vector<int> number_of(placement.hosts.size(), -1);
  for (int rank = 0; rank < placement.size(); ++rank) {
    int& number = number_of.at(placement.host_of_rank[rank]);
    if (number < 0) {
      number = static_cast<int>(hosts.size());
      hosts.push_back({&placement.host(rank), start_method(placement.host(rank))});
    }
    hosts[number].ranks.push_back(rank);
  }
  return hosts;
}

std::vector<int> host_numbers_of_ranks(const std::vector<JobHost>& hosts, int size) {
  std::vector<int> numbers(size);
  for (int number = 0; number < std::ssize(hosts); ++number) {
    for (const int rank : hosts[number].ranks) numbers[rank] = number;
  }
  return numbers;
}

std::vector<Program> programs_of(const Job& job) {
  if (job.programs.empty()) return {{.command = job.command}};
  std::vector<Program> programs = job.programs;
  for (int number = 0; number < std::ssize(programs); ++number) {
    programs[number].number = number;
    programs[number].first_rank = job.placement.first_ranks.at(number);
  }
  return programs;
}

HostPlans::HostPlans(const LaunchOptions& options, const Job& job,
                     const std::vector<JobHost>& hosts)
    : hosts_(hosts),
      placement_(job.placement),
      lost_daemons_(job.lost_daemons),
      programs_(programs_of(job)) {
  HostPlan& plan = common_;
  plan.size = job.placement.size();
  plan.host_count = static_cast<int>(hosts.size());
  plan.is_worker = job.is_worker;
  plan.buffers_output = options.buffer_output || job.is_worker;  // workers call flush
  plan.replaces_mpi = options.replace_mpi;
  plan.merges_stderr = options.merge_stderr && !job.is_worker;
  plan.directory = current_directory();
  const auto absolute = [&plan](const std::string& path) {
    return path.empty() || path.starts_with('/') ? path : plan.directory + "/" + path;
  };
  for (Program& program : programs_) program.directory = absolute(program.directory);
  plan.directory_is_required = !options.directory.empty();
  if (plan.directory_is_required) plan.directory = absolute(options.directory);
  plan.launcher_uid = ::getuid();
  plan.inherited = current_environment();
  plan.overrides = options.variables;
  for (const auto& [name, value] : job.variables) plan.overrides[name] = value;
  plan.binding = options.binding;
  if (!options.trace_file.empty()) plan.traced_calls = traced_calls_per_rank(plan.size);
  plan.ports = options.runtime.port_range;
  plan.process_mapping = pmi_process_mapping(host_numbers_of_ranks(hosts, plan.size));
  if (job.is_worker) return;

  plan.input_rank = options.stdin_rank.value_or(kNoRank);
  if (plan.input_rank >= plan.size) {
    throw Error(Fault::invalid_argument,
                fmt::format("--stdin names rank {}, and the last rank is {}", plan.input_rank,
                            plan.size - 1),
                "give a rank of the job, or none");
  }
  plan.prompting_rank = plan.size == 1                ? 0
                        : ::isatty(STDIN_FILENO) != 0 ? plan.input_rank
                                                      : kNoRank;
}

HostPlan HostPlans::plan_for(int host_number) const {
  const JobHost& target = hosts_.at(host_number);
  HostPlan plan = common_;
  plan.host_number = host_number;
  plan.host_name = target.host->name;
  plan.ranks = target.ranks;
  for (const int rank : plan.ranks) {
    const Program& program = programs_[program_of_rank(programs_, rank)];
    if (plan.programs.empty() || plan.programs.back().number != program.number) {
      plan.programs.push_back(program);
    }
    if (!placement_.cores_of_rank.empty())
      plan.rank_cores.push_back(placement_.cores_of_rank[rank]);
  }
  for (auto [lost, end] = lost_daemons_.equal_range(plan.host_name); lost != end; ++lost) {
    plan.predecessors.push_back(lost->second);
  }
  plan.in_slurm_allocation = target.method == StartMethod::slurm;
  // A forked daemon is in the launcher's folder already, even one that it could not enter by name.
  if (target.method == StartMethod::fork && !plan.directory_is_required) plan.directory.clear();
  if (!target.host->device.empty()) plan.overrides["RINGRUN_DEVICE"] = target.host->device;
  for (const auto& [name, value] : target.host->variables) plan.overrides[name] = value;
  return plan;
}

}  // namespace ringrun::detail
