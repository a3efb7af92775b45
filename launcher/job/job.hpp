// Running a job: what `ringrun PROGRAM` does, and what a mode does with its workers.
#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "launcher/hosts/host.hpp"
#include "launcher/start/launch_options.hpp"
#include "runtime/control/stragglers/accounts.hpp"

namespace ringrun::detail {

struct Placement {
  std::vector<Host> hosts;
  std::vector<int> host_of_rank;          // indices into `hosts`; a host may have no rank
  std::vector<int> first_ranks;           // of each program
  std::vector<CoreRanges> cores_of_rank;  // empty without a rankfile
  std::vector<Host> spares;

  int size() const { return static_cast<int>(host_of_rank.size()); }
  const Host& host(int rank) const { return hosts.at(host_of_rank.at(rank)); }
  std::vector<std::string> host_names() const;  // by rank
};

// The hosts of --hostfile or --hosts, else of the allocation, else this one with a slot for
// each CPU. A host that is named twice is returned once, with the sum of its slots.
std::vector<Host> find_hosts(const LaunchOptions& options);

// Places -np ranks, or without it one for each slot.
Placement place_ranks(const LaunchOptions& options);
// The programs get consecutive ranks, in their order.
Placement place_programs(const LaunchOptions& options, const std::vector<ProgramRequest>& requests);
Placement one_rank_per_host(std::vector<Host> hosts);

// By the name of their host. See daemon/succession.hpp.
using DaemonNames = std::multimap<std::string, std::string>;

struct Job {
  Placement placement;
  std::vector<std::string> command;
  // If set, `command` is a mode's name and arguments, for each host's own ringrun program.
  bool is_worker = false;
  Environment variables;  // beside those of the launch options
  // If set, it takes the ranks' standard output, a line at a time and without the newline.
  // It runs on the caller's thread and must not block. An exception ends the job and is rethrown.
  std::function<void(int rank, std::string_view line)> on_line;
  std::vector<Program> programs;  // the user's, in place of `command`
  DaemonNames lost_daemons;       // in earlier attempts
};

// The verdict is on standard error already, so run_mode() only turns this into JSON and a status.
class JobFailed : public std::runtime_error {
 public:
  JobFailed(const std::string& verdict, int exit_status)
      : std::runtime_error(verdict), exit_status_(exit_status) {}
  int exit_status() const noexcept { return exit_status_; }

 private:
  int exit_status_;
};

struct JobResult {
  int exit_status = 0;
  std::string verdict;    // without "ringrun: error: "; empty if the job passed
  int culprit = kNoRank;  // a rank of the first world
  int restarts = 0;
  control::Accounts accounts;  // of the last attempt's first world

  bool passed() const { return exit_status == 0; }
  void throw_if_failed() const {
    if (!passed()) throw JobFailed(verdict, exit_status);
  }
};

// Returns when every process of the last attempt has ended. A failure, even to start or by Ctrl-C,
// is printed on standard error and returned. Workers read no standard input.
// Jobs may follow each other, but not overlap. `on_end` runs while signals are still caught, so
// that a second SIGTERM cannot cut it short.
JobResult run_job(const LaunchOptions& options, const Job& job,
                  const std::function<void(const JobResult&)>& on_end = {});

// The same for a job that starts empty. Its worlds are spawned by the process that started this
// one, which reads from `ticket_pipe` how to reach it.
JobResult run_job_for_parent(const LaunchOptions& options, std::vector<Host> hosts,
                             Descriptor ticket_pipe);

// For --dry-run, in place of run_job(): makes the same checks, and says where the ranks would run.
std::string describe_job(const LaunchOptions& options, const Job& job, bool as_json);

}  // namespace ringrun::detail
