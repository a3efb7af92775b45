// The options of `ringrun PROGRAM`, which every mode that starts a job takes too.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launcher/daemon/binding.hpp"
#include "launcher/daemon/program.hpp"
#include "launcher/hosts/host.hpp"
#include "runtime/options/options.hpp"

namespace ringrun::detail {

enum class Spread { by_slot, by_host, by_entry };
// What more ranks than slots get.
enum class Oversubscription { noticed, allowed, refused };

// One of a job's programs, before it is placed.
struct ProgramRequest {
  Program program;
  std::optional<int> ranks;  // not given: the slots that other programs leave
  std::string hostfile;      // these two are in place of the job's hosts
  std::string host_list;

  bool names_hosts() const { return !hostfile.empty() || !host_list.empty(); }
};

struct LaunchOptions {
  std::optional<int> ranks;  // not given: one for each slot
  std::string hostfile;
  std::string host_list;  // "a:2,b"
  std::optional<int> ranks_per_host;
  Spread spread = Spread::by_slot;
  std::optional<Spread> rank_order;  // not given: the order in which they were placed
  std::string rankfile;
  Oversubscription oversubscription = Oversubscription::noticed;
  bool skips_this_host = false;
  BindingPolicy binding;
  bool counts_hardware_threads = false;  // as cores, in --cores-per-rank
  std::string key_file;
  std::string ssh_program = "ssh";
  std::vector<std::string> ssh_options;
  std::string directory;  // empty: the launcher's
  int fan_out = 32;       // how many daemons talk to the launcher, or to one daemon; 0: all
  double start_timeout_seconds = 30;
  double grace_seconds = 30;
  double timeout_seconds = 0;  // 0: none
  int max_restarts = 0;
  std::string log_folder;  // empty: no logs
  std::optional<int> stdin_rank = 0;
  bool tag_output = false;
  bool merge_stderr = false;
  bool buffer_output = false;
  bool replace_mpi = false;
  bool dry_run = false;
  std::string trace_file;  // empty: no trace

  Options runtime;        // the RINGRUN_* variables, overridden by flags
  Environment variables;  // for the ranks: those of -x, and the runtime flags as RINGRUN_*
};

}  // namespace ringrun::detail
