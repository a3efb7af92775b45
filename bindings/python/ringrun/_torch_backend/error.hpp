// The library's errors, which reach Python as ringrun.Error.
#pragma once

#include <stdexcept>
#include <string>

#include "c_api.hpp"

namespace ringrun::pytorch {

struct Error : std::runtime_error {
  Error(const std::string& message, int its_status, int its_culprit = -1)
      : std::runtime_error(message), status(its_status), culprit(its_culprit) {}

  int status;
  int culprit;  // a world rank, or -1
};

// For the status of the call that has just returned to this thread.
inline Error latest_error(int status) {
  return {ringrun_error_message(), status, ringrun_error_culprit()};
}

}  // namespace ringrun::pytorch
