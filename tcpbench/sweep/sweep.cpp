#include "tcpbench/sweep/sweep.hpp"

#include <algorithm>

#include "tcpbench/protocol/fields.hpp"
#include "tcpbench/sweep/sampled_test.hpp"
#include "tcpbench/sweep/statistics.hpp"

namespace ringrun::detail::tcpbench {
namespace {

constexpr std::size_t kLeastWindows = 6;
constexpr std::size_t kMostWindows = 16;

bool has_converged(const std::vector<double>& rates) {
  return rates.size() >= kLeastWindows && relative_margin(rates) <= kConvergedMargin;
}

}  // namespace

template <typename Visit>
void visit_fields(SizeResult& result, Visit&& visit) {
  visit("bytes", result.bytes);
  visit("bits_per_second", result.bits_per_second);
  visit("converged", result.converged);
  visit("margin_percent", result.margin_percent);
  visit("reverse_bits_per_second", result.reverse_bits_per_second);
  visit("messages", result.messages);
  visit("seconds", result.seconds);
  visit("retransmits", result.retransmits);
  visit("lost_percent", result.lost_percent);
  visit("jitter_ms", result.jitter_ms);
  visit("out_of_order", result.out_of_order);
  visit("socket_overflows", result.socket_overflows);
  visit("sender_cpu_percent", result.sender_cpu_percent);
  visit("receiver_cpu_percent", result.receiver_cpu_percent);
  visit("round_trips", result.round_trips);
  visit("rtt_min_us", result.rtt_min_us);
  visit("rtt_p50_us", result.rtt_p50_us);
  visit("rtt_p90_us", result.rtt_p90_us);
  visit("rtt_p99_us", result.rtt_p99_us);
  visit("rtt_max_us", result.rtt_max_us);
}

void to_json(Json& json, const SizeResult& result) { json = fields_to_json(result); }
void from_json(const Json& json, SizeResult& result) { fields_from_json(json, result); }

Sweep::Sweep(ClientOptions client, SweepPlan plan, const PollFlag& stop)
    : client_(std::move(client)), plan_(std::move(plan)), stop_(stop) {
  Parameters ping = plain_tcp();
  ping.echo = true;
  ping.block_bytes = 1;
  ping.total_blocks = 10;
  rtt_seconds_ = percentile(run_sampled_test(client_, ping, stop_).report.round_trip_seconds, 0);

  Parameters bulk = plain_tcp();
  bulk.reverse = plan_.parameters.reverse;
  bulk.bits_per_second = plan_.parameters.bits_per_second;
  bulk.seconds = std::max(0.15, 20 * rtt_seconds_);
  const SampledTest test = run_sampled_test(client_, bulk, stop_);
  const Counters received = test.total(test.report.directions()[0], End::receiver);
  link_bytes_per_second_ = std::max(1.0, received.bits_per_second() / 8);
}

Parameters Sweep::plain_tcp() const {
  const Parameters& asked = plan_.parameters;
  return {.seconds = 0,
          .window_bytes = asked.window_bytes,
          .segment_bytes = asked.segment_bytes,
          .type_of_service = asked.type_of_service,
          .congestion = asked.congestion};
}

SizeResult Sweep::measure(std::uint64_t bytes) const {
  SizeResult result = measure_rate(bytes);
  if (!plan_.parameters.udp) measure_round_trips(result);
  return result;
}

SizeResult Sweep::measure_rate(std::uint64_t bytes) const {
  // A window spans many round trips, and many of the 64 KiB batches in which offloads deliver.
  constexpr double kWindowBytes = 2 * kMiB;
  const double window_seconds = plan_.window_seconds.value_or(
      plan_.seconds ? *plan_.seconds / kMostWindows
                    : std::max(std::clamp(kWindowBytes / link_bytes_per_second_, 0.04, 0.25),
                               10 * rtt_seconds_));
  Parameters asked = plan_.parameters;
  asked.block_bytes = bytes;
  const bool counted = asked.quota_bytes() != 0;
  asked.seconds = plan_.seconds.value_or(0);
  asked.omit_seconds =
      plan_.warm_up_seconds.value_or(counted ? 0 : std::max(0.1, 20 * rtt_seconds_));
  const SampledTest test =
      run_sampled_test(client_, asked, stop_, window_seconds, [&](const auto& rates) {
        return !plan_.seconds && !counted && (has_converged(rates) || rates.size() >= kMostWindows);
      });

  const TestReport& report = test.report;
  const CpuUse& sender_cpu = asked.reverse ? report.remote_cpu : report.local_cpu;
  const CpuUse& receiver_cpu = asked.reverse ? report.local_cpu : report.remote_cpu;
  SizeResult result{.bytes = bytes,
                    .converged = has_converged(test.window_bits_per_second),
                    .margin_percent = 100 * relative_margin(test.window_bits_per_second),
                    .sender_cpu_percent = sender_cpu.total_percent(),
                    .receiver_cpu_percent = receiver_cpu.total_percent()};
  Counters datagrams;
  for (const Direction direction : report.directions()) {
    const Counters received = test.total(direction, End::receiver);
    result.bits_per_second += received.bits_per_second();
    if (direction == Direction::to_client) {
      result.reverse_bits_per_second = received.bits_per_second();
    }
    result.messages += received.bytes / static_cast<std::int64_t>(bytes);
    result.seconds = std::max(result.seconds, received.seconds);
    result.retransmits += std::max<std::int64_t>(0, test.total(direction, End::sender).retransmits);
    result.jitter_ms = std::max(result.jitter_ms, received.jitter_seconds * 1e3);
    result.out_of_order += received.out_of_order;
    result.socket_overflows += received.overflowed;
    datagrams.packets += received.packets;
    datagrams.lost += received.lost;
  }
  result.lost_percent = datagrams.lost_percent();
  return result;
}

void Sweep::measure_round_trips(SizeResult& result) const {
  const double expected_seconds =
      rtt_seconds_ + 2 * static_cast<double>(result.bytes) / link_bytes_per_second_;
  Parameters asked = plain_tcp();
  asked.echo = true;
  asked.block_bytes = result.bytes;
  asked.omit_seconds = std::clamp(2 * expected_seconds, 0.02, 1.0);
  asked.seconds = std::clamp(30 * expected_seconds, 0.15, 3.0);
  std::vector<double> samples = run_sampled_test(client_, asked, stop_).report.round_trip_seconds;
  if (samples.empty()) {  // the link is so slow that none fitted
    asked.seconds = asked.omit_seconds = 0;
    asked.total_blocks = 1;
    samples = run_sampled_test(client_, asked, stop_).report.round_trip_seconds;
  }
  result.round_trips = static_cast<std::int64_t>(samples.size());
  result.rtt_min_us = percentile(samples, 0) * 1e6;
  result.rtt_p50_us = percentile(samples, 50) * 1e6;
  result.rtt_p90_us = percentile(samples, 90) * 1e6;
  result.rtt_p99_us = percentile(samples, 99) * 1e6;
  result.rtt_max_us = percentile(samples, 100) * 1e6;
}

std::string sweep_document(const std::string& first_host, const std::string& second_host,
                           const Parameters& parameters, const std::vector<SizeResult>& results,
                           const std::string& error, int exit_status) {
  Json document = Json::object();
  document["sender"] = parameters.reverse ? second_host : first_host;
  document["receiver"] = parameters.reverse ? first_host : second_host;
  document["protocol"] = parameters.udp ? "udp" : "tcp";
  document["streams"] = parameters.streams;
  document["bidirectional"] = parameters.bidirectional;
  document["results"] = fields_to_json(results);
  const std::vector<const char*> tcp_keys{"retransmits", "round_trips", "rtt_min_us", "rtt_p50_us",
                                          "rtt_p90_us",  "rtt_p99_us",  "rtt_max_us"};
  const std::vector<const char*> udp_keys{"lost_percent", "jitter_ms", "out_of_order",
                                          "socket_overflows"};
  for (Json& result : document["results"]) {
    for (const char* key : parameters.udp ? tcp_keys : udp_keys) result.erase(key);
    if (!parameters.bidirectional) result.erase("reverse_bits_per_second");
  }
  if (!error.empty()) {
    document["error"] = error;
    document["exit_status"] = exit_status;
  }
  return to_text(document, 2);
}

}  // namespace ringrun::detail::tcpbench
