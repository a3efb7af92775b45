// One figure, as rank 0 of the workers reports it to the launcher.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "launcher/job/job.hpp"
#include "launcher/modes/bench/settings.hpp"

namespace ringrun::detail {

struct Measurement {
  Collective collective = Collective::all_reduce;
  std::uint64_t requested_bytes = 0;
  std::uint64_t bytes = 0;  // a whole number of elements in each block
  int ranks = 1;
  int hosts = 1;
  std::uint64_t iterations = 0;
  double median_us = 0;  // each call counts as long as its slowest rank took
  double p99_us = 0;
  bool verified = false;
  bool forced = false;  // the algorithm was not the library's choice
  std::string transport;
  std::string protocol;
  std::string algorithm;

  // The rate at which the best algorithm would have to drive each rank's link to take this time.
  double bus_bytes_per_second() const;
  std::string point() const;  // "allreduce of 512 KiB"
};

std::string to_line(const Measurement& measurement);

// The value below which this fraction of the values lie. There is at least one.
double percentile(std::vector<double> values, double fraction);

// Like place_ranks, but with at least two ranks unless -np says otherwise.
Placement place_bench_ranks(LaunchOptions options);

// Runs the workers as a job. Throws JobFailed.
void run_bench_job(const LaunchOptions& options, const Placement& placement,
                   const BenchSettings& settings,
                   const std::function<void(const Measurement&)>& on_measurement);

}  // namespace ringrun::detail
