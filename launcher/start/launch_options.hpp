// The options of `ringrun PROGRAM`, which every mode that starts a job takes too.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launcher/daemon/binding.hpp"
#include "launcher/hosts/host.hpp"
#include "runtime/options/options.hpp"

namespace ringrun::detail {

enum class Spread { by_slot, by_host };

struct LaunchOptions {
  std::optional<int> ranks;  // not given: one for each slot
  std::string hostfile;
  std::string host_list;  // "a:2,b"
  std::optional<int> ranks_per_host;
  Spread spread = Spread::by_slot;
  Binding binding = Binding::none;
  std::string key_file;
  std::string ssh_program = "ssh";
  std::vector<std::string> ssh_options;
  std::string directory;  // empty: the launcher's
  double start_timeout_seconds = 30;
  double grace_seconds = 30;
  std::optional<int> stdin_rank = 0;
  bool tag_output = false;
  bool buffer_output = false;
  bool dry_run = false;

  Options runtime;        // the RINGRUN_* variables, overridden by flags
  Environment variables;  // for the ranks: those of -x, and the runtime flags as RINGRUN_*
};

}  // namespace ringrun::detail
