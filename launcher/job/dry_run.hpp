#pragma once

#include <string>

namespace ringrun::detail {

// Thrown in place of starting a job. main() prints the form that was asked for, with status 0.
struct DryRun {
  std::string text;
  std::string json;
};

}  // namespace ringrun::detail
