// A launch command as job scripts write it: several programs joined by ':', with the flags of
// Open MPI, MPICH and Intel MPI beside ringrun's own. All faults are Fault::invalid_argument.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "launcher/start/launch_options.hpp"

namespace ringrun::detail {

struct JobLine {
  // The job-wide options in ringrun's own spelling, for CommandLine. They include the first
  // program's -np and --wdir, which therefore follow the same rules as in any mode.
  std::vector<std::string> options;
  std::vector<ProgramRequest> programs;  // never empty; the first may have no command
  std::string directory;                 // of -gwdir
  std::vector<std::string> unused;       // flags that are accepted and have no effect, as typed
};

struct JobLineRules {
  // As under the names mpiexec and mpirun. Otherwise a ':' counts only before -n or -np and a
  // number, and never after "--".
  bool every_colon_counts = false;
  // Whether the word after one of ringrun's own flags is its value. Throws for an unknown flag.
  std::function<bool(const std::string& flag)> awaits_value;
  std::function<std::string(const std::string& path)> read_app_file;
};

JobLine parse_job_line(const std::vector<std::string>& words, const JobLineRules& rules);

}  // namespace ringrun::detail
