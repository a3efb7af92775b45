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
  Exchange exchange = Exchange::none;
  std::string op{};  // empty unless it reduces

  std::string_view key() const { return key_of(collective, exchange); }
  // Algorithm bandwidth: the size over the time.
  double algorithm_bytes_per_second() const;
  // Bus bandwidth, as in nccl-tests: the rate of each rank's link if the algorithm were optimal.
  double bus_bytes_per_second() const;
  std::string point() const;  // "allreduce of 512 KiB", with any operator but the sum
};

void send_measurement(const Measurement& measurement);
// For workers that cannot do what was asked. The mode ends with this error, as for bad usage.
void send_refusal(const std::string& why);  // in a worker

// The value below which this fraction of the values lie. There is at least one.
double percentile(std::vector<double> values, double fraction);

// The workers: one for each slot, but at least two, unless -np says otherwise.
Job make_bench_job(LaunchOptions options, const BenchSettings& settings);

// Throws JobFailed.
void run_bench_job(const LaunchOptions& options, const Job& job,
                   const std::function<void(const Measurement&)>& on_measurement);

}  // namespace ringrun::detail
