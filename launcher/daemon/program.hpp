// Checks a host's copy of the program, so that no rank starts if some host could not run it.
#pragma once

#include <stdexcept>
#include <string>

#include "launcher/hosts/host.hpp"

namespace ringrun::detail {

class CannotRun : public std::runtime_error {
 public:
  CannotRun(const std::string& reason, int status) : runtime_error(reason), exit_status(status) {}
  int exit_status;
};

// Returns the file to execute for `name`: from the ranks' PATH, or else from the working folder.
std::string find_program(const std::string& name, const Environment& environment, int job_size);

}  // namespace ringrun::detail
