#include "launcher/modes/bench/measurement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/log.hpp"
#include "base/text.hpp"
#include "launcher/modes/common/report/format.hpp"

namespace ringrun::detail {
namespace {

constexpr std::string_view kMeasurementMark = "measured";
constexpr std::size_t kMeasurementFields = 14;

Measurement from_fields(const std::vector<std::string_view>& fields) {
  auto next = fields.begin() + 1;
  const auto number = [&next](std::int64_t most = INT64_MAX) {
    return parse_integer(*next++, "a worker's figure", 0, most);
  };
  return {.collective = Collective(number(kCollectiveKeys.size() - 1)),
          .requested_bytes = std::uint64_t(number()),
          .bytes = std::uint64_t(number()),
          .ranks = int(number(kMostRanks)),
          .hosts = int(number(kMostRanks)),
          .iterations = std::uint64_t(number()),
          .median_us = double(number()) / 1000,
          .p99_us = double(number()) / 1000,
          .verified = number() != 0,
          .forced = number() != 0,
          .transport = std::string(*next++),
          .protocol = std::string(*next++),
          .algorithm = std::string(*next++)};
}

}  // namespace

double Measurement::bus_bytes_per_second() const {
  const double others_share = double(ranks - 1) / ranks;
  double passes = ranks > 1 ? 1 : 0;
  if (collective == Collective::all_reduce) passes = 2 * others_share;
  if (input_blocks(collective, ranks) > 1 || output_blocks(collective, ranks) > 1) {
    passes = others_share;
  }
  return median_us > 0 ? passes * double(bytes) / median_us * 1e6 : 0;
}

std::string Measurement::point() const {
  return fmt::format("{} of {}", key_of(collective), format_bytes(bytes));
}

std::string to_line(const Measurement& measurement) {
  std::string line(kMeasurementMark);
  for (const std::uint64_t number :
       {std::uint64_t(measurement.collective), measurement.requested_bytes, measurement.bytes,
        std::uint64_t(measurement.ranks), std::uint64_t(measurement.hosts), measurement.iterations,
        std::uint64_t(std::llround(measurement.median_us * 1000)),
        std::uint64_t(std::llround(measurement.p99_us * 1000)), std::uint64_t{measurement.verified},
        std::uint64_t{measurement.forced}}) {
    line += fmt::format("\t{}", number);
  }
  return line + "\t" + measurement.transport + "\t" + measurement.protocol + "\t" +
         printable(measurement.algorithm) + "\n";
}

double percentile(std::vector<double> values, double fraction) {
  const auto rank = std::ptrdiff_t(std::ceil(fraction * double(values.size())));
  const auto nth = values.begin() + std::max<std::ptrdiff_t>(rank, 1) - 1;
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

Placement place_bench_ranks(LaunchOptions options) {
  Placement placement = place_ranks(options);
  if (options.ranks || placement.size() > 1) return placement;
  options.ranks = 2;
  return place_ranks(options);
}

void run_bench_job(const LaunchOptions& options, const Placement& placement,
                   const BenchSettings& settings,
                   const std::function<void(const Measurement&)>& on_measurement) {
  Job job{.placement = placement, .command = to_arguments(settings), .is_worker = true};
  job.command.insert(job.command.begin(), "bench-worker");
  job.on_line = [&on_measurement](int, std::string_view line) {
    const std::vector<std::string_view> fields = split(line, '\t');
    if (fields.size() == kMeasurementFields && fields[0] == kMeasurementMark) {
      on_measurement(from_fields(fields));
    } else {
      log_warning("a worker printed " + quote(line));
    }
  };
  run_job(options, job).throw_if_failed();
}

}  // namespace ringrun::detail
