#include "tcpbench/sweep/trial.hpp"

namespace ringrun::detail::tcpbench {

Trial run_trial(ClientOptions client, const Parameters& parameters, const Event& stop,
                double window_seconds, const EnoughWindows& enough) {
  client.parameters = parameters;
  client.drain_seconds = 0.1;  // what has not arrived by then is discarded, and is not counted
  Trial trial;
  bool going_on = true;
  const auto watch = [&](const Report&, const Interval& interval) {
    const double seconds = interval.streams.front().tally.seconds;
    if (!going_on || interval.omitted || interval.last || seconds <= 0) return going_on;
    std::int64_t bytes = 0;
    for (const StreamSample& sample : interval.streams) bytes += sample.delivered_bytes;
    trial.window_bits_per_second.push_back(8 * static_cast<double>(bytes) / seconds);
    going_on = !enough || !enough(trial.window_bits_per_second);
    return going_on;
  };
  trial.report = run_client(client, {.interval_seconds = window_seconds, .interval = watch}, stop);
  if (trial.report.interrupted) throw Interrupted();
  if (!trial.report.error.empty()) throw Error(Fault::peer_failed, trial.report.error);
  return trial;
}

}  // namespace ringrun::detail::tcpbench
