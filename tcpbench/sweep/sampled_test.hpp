// A short test whose rate is sampled in equal windows.
#pragma once

#include <functional>
#include <vector>

#include "tcpbench/session/client.hpp"

namespace ringrun::detail::tcpbench {

struct SampledTest {
  TestReport report;
  std::vector<double> window_bits_per_second;  // after the warm-up, all streams together

  Counters total(Direction direction, End end) const {
    return report.total(direction, end).value_or(Counters{});
  }
};

using EnoughWindows = std::function<bool(const std::vector<double>& window_bits_per_second)>;

// Ends as the parameters say, or when `enough` returns true. Throws if the test fails.
SampledTest run_sampled_test(ClientOptions client, const Parameters& parameters,
                             const PollFlag& stop, double window_seconds = 0,
                             const EnoughWindows& enough = {});

}  // namespace ringrun::detail::tcpbench
