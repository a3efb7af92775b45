// The rate and the round-trip time at each of several message sizes.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "tcpbench/session/client.hpp"

namespace ringrun::detail::tcpbench {

inline constexpr double kConvergedMargin = 0.05;

// What is not set is chosen to suit the link.
struct SweepPlan {
  Parameters parameters;  // the sweep sets their block size, duration and omitted time
  std::optional<double> seconds;
  std::optional<double> warm_up_seconds;
  std::optional<double> window_seconds;
};

struct SizeResult {
  std::uint64_t bytes = 0;
  double bits_per_second = 0;          // at the receivers, of both directions together
  double reverse_bits_per_second = 0;  // the part that went to the first host
  bool converged = false;
  double margin_percent = 0;
  std::int64_t messages = 0;
  double seconds = 0;
  std::int64_t retransmits = 0;
  double lost_percent = 0;
  double jitter_ms = 0;
  std::int64_t out_of_order = 0;
  std::int64_t socket_overflows = 0;
  double sender_cpu_percent = 0;
  double receiver_cpu_percent = 0;
  std::int64_t round_trips = 0;  // none are timed over UDP
  double rtt_min_us = 0;
  double rtt_p50_us = 0;
  double rtt_p90_us = 0;
  double rtt_p99_us = 0;
  double rtt_max_us = 0;
};

void to_json(nlohmann::ordered_json& json, const SizeResult& result);
void from_json(const nlohmann::ordered_json& json, SizeResult& result);

class Sweep {
 public:
  // Estimates the link's RTT and rate. This and measure() throw if a test fails.
  Sweep(ClientOptions client, SweepPlan plan, const PollFlag& stop);
  SizeResult measure(std::uint64_t bytes) const;

 private:
  SizeResult measure_rate(std::uint64_t bytes) const;
  void measure_round_trips(SizeResult& result) const;
  Parameters plain_tcp() const;

  ClientOptions client_;
  SweepPlan plan_;
  const PollFlag& stop_;
  double rtt_seconds_ = 0;
  double link_bytes_per_second_ = 0;
};

// For --json. With an `error`, `results` are those that were measured before it.
std::string sweep_document(const std::string& first_host, const std::string& second_host,
                           const Parameters& parameters, const std::vector<SizeResult>& results,
                           const std::string& error, int exit_status);

}  // namespace ringrun::detail::tcpbench
