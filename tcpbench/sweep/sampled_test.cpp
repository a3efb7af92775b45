#include "tcpbench/sweep/sampled_test.hpp"

namespace ringrun::detail::tcpbench {

SampledTest run_sampled_test(ClientOptions client, const Parameters& parameters,
                             const PollFlag& stop, double window_seconds,
                             const EnoughWindows& enough) {
  client.parameters = parameters;
  client.drain_seconds = 0.1;  // what has not arrived by then is discarded, and is not counted
  SampledTest test;
  bool going_on = true;
  const auto watch = [&](const TestReport&, const IntervalReport& interval) {
    const double seconds = interval.streams.front().counters.seconds;
    if (!going_on || interval.omitted || interval.last || seconds <= 0) return going_on;
    std::int64_t bytes = 0;
    for (const StreamSample& sample : interval.streams) bytes += sample.delivered_bytes;
    test.window_bits_per_second.push_back(8 * static_cast<double>(bytes) / seconds);
    going_on = !enough || !enough(test.window_bits_per_second);
    return going_on;
  };
  test.report = run_client(client, {.interval_seconds = window_seconds, .interval = watch}, stop);
  if (test.report.interrupted) throw Interrupted();
  if (!test.report.error.empty()) throw Error(Fault::peer_failed, test.report.error);
  return test;
}

}  // namespace ringrun::detail::tcpbench
