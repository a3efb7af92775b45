#include "launcher/modes/rdmabench/meter.hpp"

#include <algorithm>
#include <cmath>

namespace ringrun::detail {
namespace {

constexpr std::uint64_t kMostPings = 1'000'000;
constexpr std::uint64_t kMostStreamed = std::uint64_t{1} << 40;

// Runs ever longer bursts, which are the warm-up, until one lasts long enough. Leaves that one's
// count in `burst`, and returns its time.
template <typename Run>
double run_for(const RunLength& length, Burst& burst, std::uint64_t most_messages, Run run) {
  constexpr double kMostGrowth = 16;
  if (length.messages > 0) {
    burst.messages = std::min(length.messages, most_messages);
    return run();
  }
  for (burst.messages = 4;;) {
    const double seconds = run();
    if (seconds >= 0.8 * length.seconds || burst.messages == most_messages) return seconds;
    const double growth = std::min(length.seconds / seconds, kMostGrowth);
    const double next = std::ceil(static_cast<double>(burst.messages) * growth);
    burst.messages = std::min(static_cast<std::uint64_t>(next), most_messages);
  }
}

std::uint64_t ends_posting(const Burst& burst) {
  return burst.initiator == Initiator::both ? 2 : 1;
}

}  // namespace

RdmaRate measure_rate(RdmaTester& tester, Burst burst, const RunLength& length) {
  const double seconds =
      run_for(length, burst, kMostStreamed, [&] { return tester.time_stream(burst); });
  return {burst.messages * ends_posting(burst), seconds};
}

RdmaLatency measure_latency(RdmaTester& tester, Burst burst, const RunLength& length) {
  std::vector<double> times_us;
  run_for(length, burst, kMostPings, [&] { return tester.time_pings(burst, times_us); });
  if (times_us.empty()) return {};
  std::ranges::sort(times_us);
  return {times_us[times_us.size() / 2], times_us[times_us.size() * 99 / 100]};
}

RdmaChecks check_payloads(RdmaTester& tester, Burst burst, std::uint64_t messages) {
  RdmaChecks checks;
  for (std::uint64_t left = messages; left > 0; left -= burst.messages) {
    burst.messages = std::min(left, tester.slots(burst.bytes));
    checks.wrong += tester.count_wrong(burst);
    checks.messages += burst.messages * ends_posting(burst);
  }
  return checks;
}

}  // namespace ringrun::detail
