// Measurements that take as many messages as their time allows.
#pragma once

#include <cstdint>

#include "launcher/modes/rdmabench/tester.hpp"

namespace ringrun::detail {

struct RunLength {
  double seconds = 0;
  std::uint64_t messages = 0;  // if not 0, exactly so many
};

struct RdmaRate {
  std::uint64_t messages = 0;  // in both directions together
  double seconds = 0;

  double messages_per_second() const { return static_cast<double>(messages) / seconds; }
  double bits_per_second(std::size_t bytes) const {
    return messages_per_second() * static_cast<double>(bytes) * 8;
  }
};

struct RdmaLatency {
  double median_us = 0;
  double p99_us = 0;
};

struct RdmaChecks {
  std::uint64_t messages = 0;
  std::uint64_t wrong = 0;
};

RdmaRate measure_rate(RdmaTester& tester, Burst burst, const RunLength& length);
// Only the leader learns the result.
RdmaLatency measure_latency(RdmaTester& tester, Burst burst, const RunLength& length);
// Checks so many messages from each end that posts.
RdmaChecks check_payloads(RdmaTester& tester, Burst burst, std::uint64_t messages);

}  // namespace ringrun::detail
