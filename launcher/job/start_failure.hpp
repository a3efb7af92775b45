// A worker whose runtime does not start cannot tell whether the job's verdict gives the cause. So
// it hands the cause to the launcher, which prints it only if the verdict does not.
#pragma once

#include <algorithm>
#include <cstdio>
#include <string>
#include <string_view>

namespace ringrun::detail {

inline constexpr std::string_view kStartFailureMark = "start-failure\t";

// Returns the worker's exit status.
inline int report_start_failure(std::string cause) {
  std::replace(cause.begin(), cause.end(), '\n', '\t');
  std::puts(cause.insert(0, kStartFailureMark).c_str());
  std::fflush(stdout);
  return 1;
}

}  // namespace ringrun::detail
