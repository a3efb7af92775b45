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
double run_for(const Effort& effort, Burst& burst, std::uint64_t most_messages, Run run) {
  constexpr double kMostGrowth = 16;
  if (effort.messages > 0) {
    burst.messages = std::min(effort.messages, most_messages);
    return run();
  }
  for (burst.messages = 4;;) {
    const double seconds = run();
    if (seconds >= 0.8 * effort.seconds || burst.messages == most_messages) return seconds;
    const double growth = std::min(effort.seconds / seconds, kMostGrowth);
    const double next = std::ceil(static_cast<double>(burst.messages) * growth);
    burst.messages = std::min(static_cast<std::uint64_t>(next), most_messages);
  }
}

std::uint64_t ends_posting(const Burst& burst) { return burst.poster == Poster::both ? 2 : 1; }

}  // namespace

RdmaRate measure_rate(Rig& rig, Burst burst, const Effort& effort) {
  const double seconds =
      run_for(effort, burst, kMostStreamed, [&] { return rig.time_stream(burst); });
  return {burst.messages * ends_posting(burst), seconds};
}

RdmaLatency measure_latency(Rig& rig, Burst burst, const Effort& effort) {
  std::vector<double> times_us;
  run_for(effort, burst, kMostPings, [&] { return rig.time_pings(burst, times_us); });
  if (times_us.empty()) return {};
  std::ranges::sort(times_us);
  return {times_us[times_us.size() / 2], times_us[times_us.size() * 99 / 100]};
}

RdmaChecks check_payloads(Rig& rig, Burst burst, std::uint64_t messages) {
  RdmaChecks checks;
  for (std::uint64_t left = messages; left > 0; left -= burst.messages) {
    burst.messages = std::min(left, rig.places(burst.bytes));
    checks.wrong += rig.count_wrong(burst);
    checks.messages += burst.messages * ends_posting(burst);
  }
  return checks;
}

}  // namespace ringrun::detail
