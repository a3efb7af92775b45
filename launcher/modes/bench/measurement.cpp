#include "launcher/modes/bench/measurement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/modes/common/worker_channel.hpp"

namespace ringrun::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Measurement, collective, requested_bytes, bytes, ranks, hosts,
                                   iterations, median_us, p99_us, verified, forced, transport,
                                   protocol, algorithm, exchange, op)

double Measurement::algorithm_bytes_per_second() const {
  return median_us > 0 ? double(bytes) / median_us * 1e6 : 0;
}

double Measurement::bus_bytes_per_second() const {
  const double others_share = double(ranks - 1) / ranks;
  double passes = ranks > 1 ? 1 : 0;
  if (collective == Collective::all_reduce) passes = 2 * others_share;
  if (most_blocks(collective, ranks) > 1 && exchange != Exchange::send_receive) {
    passes = others_share;
  }
  return passes * algorithm_bytes_per_second();
}

std::string Measurement::point() const {
  const std::string text = fmt::format("{} of {}", key(), format_bytes(bytes));
  return op.empty() || op == name_of(ReduceOp::sum) ? text : text + " with " + op;
}

void send_measurement(const Measurement& measurement) {
  send_to_mode("measurement", nlohmann::json(measurement));
}

void send_refusal(const std::string& why) { send_to_mode("refusal", why); }

double percentile(std::vector<double> values, double fraction) {
  const auto rank = std::ptrdiff_t(std::ceil(fraction * double(values.size())));
  const auto nth = values.begin() + std::max<std::ptrdiff_t>(rank, 1) - 1;
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

Job make_bench_job(LaunchOptions options, const BenchSettings& settings) {
  Job job{place_ranks(options), worker_command(settings), /*is_worker=*/true};
  if (!options.ranks && job.placement.size() == 1) {
    options.ranks = 2;
    job.placement = place_ranks(options);
  }
  return job;
}

void run_bench_job(const LaunchOptions& options, const Job& job,
                   const std::function<void(const Measurement&)>& on_measurement) {
  std::string refusal;
  run_workers(options, job, [&](const WorkerMessage& message) {
    if (message.kind == "refusal") {
      message.body.get_to(refusal);
    } else {
      on_measurement(nlohmann::json(message.body).get<Measurement>());
    }
  }).throw_if_failed();
  if (!refusal.empty()) throw Error(Fault::invalid_argument, refusal);
}

}  // namespace ringrun::detail
