// A job's programs. Each host checks its copies, so that no rank starts if one could not run.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "launcher/hosts/host.hpp"

namespace ringrun::detail {

struct Program {
  std::vector<std::string> command;
  std::string directory;    // empty: the job's
  std::string search_path;  // folders to look in before the PATH
  Environment variables;    // they override all others
  // If set, the only variables that it takes from the launcher's environment.
  std::optional<std::vector<std::string>> inherited_names;
  int number = 0;      // MPI_APPNUM
  int first_rank = 0;  // its ranks run up to the next program's first
};

// The index of a rank's program, in a list that is in the order of the ranks.
std::size_t program_of_rank(const std::vector<Program>& programs, int rank);

class CannotRun : public std::runtime_error {
 public:
  CannotRun(const std::string& reason, int status) : runtime_error(reason), exit_status(status) {}
  int exit_status;
};

// Returns the file to execute for `name`: from the ranks' PATH, or else from the working folder.
std::string find_program(const std::string& name, const Environment& environment,
                         bool may_use_open_mpi);

}  // namespace ringrun::detail
