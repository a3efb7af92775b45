#include "tcpbench/session/running_test.hpp"

#include <fmt/format.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>

namespace ringrun::detail::tcpbench {
namespace {

constexpr double kHealthCheckSeconds = 0.25;

Counters difference(const Counters& from, Counters to) {
  to.bytes = std::max<std::int64_t>(0, to.bytes - from.bytes);
  if (to.retransmits >= 0) to.retransmits -= from.retransmits;
  to.packets -= from.packets;
  to.lost = std::max<std::int64_t>(0, to.lost - from.lost);
  to.out_of_order -= from.out_of_order;
  to.overflowed -= from.overflowed;
  return to;
}

void record_tcp_state(StreamReport& stream, const TcpState& tcp, int samples) {
  stream.most_congestion_window_bytes =
      std::max(stream.most_congestion_window_bytes, tcp.congestion_window_bytes);
  stream.most_peer_window_bytes = std::max(stream.most_peer_window_bytes, tcp.peer_window_bytes);
  stream.least_rtt_us = samples == 1 ? tcp.rtt_us : std::min(stream.least_rtt_us, tcp.rtt_us);
  stream.most_rtt_us = std::max(stream.most_rtt_us, tcp.rtt_us);
  stream.mean_rtt_us += (tcp.rtt_us - stream.mean_rtt_us) / samples;
  stream.reorderings = tcp.reorderings;
}

// The acknowledgement of a lone last segment may be delayed by 40 ms, so it is not awaited.
bool is_sent(const DataStream& stream, bool udp) {
  int queued_bytes = 0;
  if (::ioctl(stream.fd(), SIOCOUTQ, &queued_bytes) != 0 || queued_bytes == 0) return true;
  if (udp) return false;
  const TcpState tcp = tcp_state(stream.fd());
  return tcp.unsent_bytes == 0 && tcp.unacknowledged_segments <= 1 && !tcp.recovering;
}

}  // namespace

RunningTest::RunningTest(std::vector<Descriptor> sockets, Control& control,
                         const Observer& observer, TestReport& report)
    : control_(control), observer_(observer), report_(report), parameters_(report.parameters) {
  std::vector<StreamReport> described;
  for (Descriptor& socket : sockets) {
    const Direction direction =
        parameters_.client_sends_on(streams_.size()) ? Direction::to_server : Direction::to_client;
    const bool sending = report.sends(direction);
    described.push_back({socket.get(), Address::local_end(socket.get()),
                         Address::remote_end(socket.get()), direction, sending});
    streams_.emplace_back(std::move(socket), sending, parameters_,
                          sending ? send_quota_ : receive_quota_, changed_,
                          sending ? stop_senders_ : stop_receivers_);
  }
  report.streams = std::move(described);
  const int first = streams_.front().fd();
  report.interval_seconds = observer.interval_seconds;
  report.default_segment_bytes = get_option(control.fd(), IPPROTO_TCP, TCP_MAXSEG);
  report.send_buffer_bytes = get_option(first, SOL_SOCKET, SO_SNDBUF);
  report.receive_buffer_bytes = get_option(first, SOL_SOCKET, SO_RCVBUF);
  if (!parameters_.udp) report.local_congestion = congestion_algorithm(first);
  if (observer.started) observer.started(report);

  origin_ = previous_ = read_streams();
  started_at_ = delivered_at_ = origin_.at;
  if (parameters_.omit_seconds == 0) end_omitted_period(origin_);
  try {
    for (DataStream& stream : streams_) stream.start();
  } catch (...) {
    stop_streams();
    throw;
  }
}

void RunningTest::stop_streams() noexcept {
  stop_senders_.raise();
  stop_receivers_.raise();
}

RunningTest::Reading RunningTest::read_streams() const {
  Reading reading{now_seconds()};
  for (const DataStream& stream : streams_) {
    StreamSample sample{stream.progress().counters};
    sample.counters.seconds = reading.at;
    sample.delivered_bytes = sample.counters.bytes;
    if (parameters_.udp) {
      sample.counters.overflowed = overflowed_datagrams(stream.fd());
    } else if (stream.sending()) {
      sample.tcp = tcp_state(stream.fd());
      sample.counters.retransmits = sample.tcp.retransmits;
      sample.delivered_bytes = static_cast<std::int64_t>(sample.tcp.acknowledged_bytes);
    }
    reading.streams.push_back(sample);
  }
  return reading;
}

// In a Reading, a stream's `seconds` is a clock time. In the result it is a duration.
std::vector<StreamSample> RunningTest::between(const Reading& from, const Reading& to) const {
  std::vector<StreamSample> samples = to.streams;
  for (std::size_t index = 0; index < samples.size(); ++index) {
    StreamSample& sample = samples[index];
    sample.counters = difference(from.streams[index].counters, sample.counters);
    sample.counters.seconds = std::max(0.0, sample.counters.seconds - from.at);
    sample.delivered_bytes -= from.streams[index].delivered_bytes;
  }
  return samples;
}

bool RunningTest::close_interval(const Reading& reading) {
  const IntervalReport interval{previous_.at - origin_.at, omitting_, stop_receivers_.raised(),
                                between(previous_, reading), WallClock::now()};
  previous_ = reading;
  if (!omitting_) ++intervals_since_origin_;
  for (std::size_t index = 0; index < streams_.size() && !omitting_; ++index) {
    record_tcp_state(report_.streams[index], interval.streams[index].tcp, intervals_since_origin_);
  }
  // One interval past the limit is kept, so that the output can say that it was cut.
  const bool for_client = !report_.is_client && parameters_.get_server_output &&
                          report_.intervals.size() <= report_.most_intervals_for_client();
  if (observer_.keep_intervals || for_client) report_.intervals.push_back(interval);
  return !observer_.interval || observer_.interval(report_, interval);
}

// Bytes that wait in a receiver's socket have crossed the link already. If they were counted in the
// next period, its rate could exceed the link's.
void RunningTest::count_unread_bytes(Reading& reading) const {
  if (parameters_.udp || parameters_.echo) return;
  for (std::size_t index = 0; index < streams_.size(); ++index) {
    if (streams_[index].sending()) continue;
    const auto arrived = static_cast<std::int64_t>(tcp_state(streams_[index].fd()).arrived_bytes);
    const std::int64_t cookie_bytes = report_.is_client ? 0 : kCookieBytes;
    std::int64_t& bytes = reading.streams[index].counters.bytes;
    bytes = std::max(bytes, arrived - cookie_bytes);
  }
}

void RunningTest::end_omitted_period(const Reading& reading) {
  omitting_ = false;
  origin_ = reading;
  const auto quota_bytes = static_cast<std::int64_t>(parameters_.quota_bytes());
  if (quota_bytes == 0) return;
  // The client ends the test. A server applies the quota only where both ends count the same bytes,
  // and never for iperf3: from 3.16 on it checks its count once an interval, so it would go on
  // timing a stream that has stopped.
  if (report_.is_client ||
      (parameters_.from_ringrun && !parameters_.udp && parameters_.omit_seconds == 0)) {
    send_quota_.set(quota_bytes);
  }
  if (report_.is_client) receive_quota_.set(quota_bytes);
}

bool RunningTest::quota_is_spent() const {
  return std::ranges::all_of(streams_, [this](const DataStream& stream) {
    return stream.sending() ? send_quota_.spent() && stream.progress().ended
                            : receive_quota_.spent();
  });
}

void RunningTest::check_health(const Reading& reading) {
  // A peer that ends the test may close its streams just before its control message arrives.
  constexpr double kControlLagSeconds = 2;
  std::int64_t delivered_bytes = 0;
  bool sees_delivery = false;
  for (std::size_t index = 0; index < streams_.size(); ++index) {
    const StreamProgress progress = streams_[index].progress();
    if (!progress.failure.empty()) throw Error(Fault::system, progress.failure);
    if (progress.closed_by_peer) stream_closed_at_ = std::min(stream_closed_at_, reading.at);
    if (parameters_.udp && streams_[index].sending()) continue;
    sees_delivery = true;
    delivered_bytes += reading.streams[index].delivered_bytes;
  }
  if (std::exchange(delivered_bytes_, delivered_bytes) != delivered_bytes) {
    delivered_at_ = reading.at;
  }
  const auto fail = [this](const std::string& what_happened) {
    throw Error(Fault::peer_failed, control_.peer() + what_happened,
                "check that it is running, and the network");
  };
  if (reading.at > stream_closed_at_ + kControlLagSeconds) fail(" closed a data connection");
  const std::string for_long = fmt::format(" for {} s", static_cast<int>(kSilenceSeconds));
  const double stalled_seconds = reading.at - delivered_at_;
  if (std::min(stalled_seconds, tcp_state(control_.fd()).silent_seconds) > kSilenceSeconds) {
    fail(" has not answered" + for_long);
  }
  const auto burst_bits = static_cast<double>(8 * parameters_.block_bytes *
                                              std::max<std::uint64_t>(1, parameters_.burst_blocks));
  const double pause_seconds = parameters_.bits_per_second == 0
                                   ? 0
                                   : burst_bits / static_cast<double>(parameters_.bits_per_second);
  if (sees_delivery && stalled_seconds > kSilenceSeconds + pause_seconds) {
    fail(" has moved no data" + for_long);
  }
  if (!report_.is_client && !omitting_ && parameters_.seconds > 0 &&
      parameters_.quota_bytes() == 0 &&
      reading.at > origin_.at + parameters_.seconds + kSilenceSeconds) {
    fail(" has left the test unfinished" + for_long);
  }
}

bool RunningTest::run() {
  const double period = observer_.interval_seconds > 0 ? observer_.interval_seconds : kNever;
  double tick_at = origin_.at + period;
  for (;;) {
    const double phase_seconds = omitting_ ? parameters_.omit_seconds : parameters_.seconds;
    const double phase_ends_at = phase_seconds > 0 ? origin_.at + phase_seconds : kNever;
    const double must_act_at = omitting_ || report_.is_client ? phase_ends_at : kNever;
    // The end of a phase closes an interval too, so a tick close to it would make a tiny one.
    if (std::abs(tick_at - phase_ends_at) < period / 10) tick_at += period;

    std::array<pollfd, 3> watched{
        {{control_.fd(), POLLIN}, {control_.stop().fd(), POLLIN}, {changed_.fd(), POLLIN}}};
    poll_until(watched, std::min({tick_at, must_act_at, now_seconds() + kHealthCheckSeconds}));
    if (watched[1].revents != 0) throw Interrupted();
    if (watched[0].revents != 0) return false;
    if (watched[2].revents != 0) changed_.clear();

    const Reading reading = read_streams();
    check_health(reading);
    if (!omitting_ && report_.is_client && (reading.at >= must_act_at || quota_is_spent())) {
      return true;
    }
    if (reading.at >= must_act_at) {
      close_interval(reading);
      count_unread_bytes(previous_);
      end_omitted_period(previous_);
      tick_at = reading.at + period;
    } else if (reading.at >= tick_at) {
      if (!close_interval(reading) && report_.is_client) return true;
      while (tick_at <= reading.at + period / 10) tick_at += period;
    }
  }
}

void RunningTest::stop_sending() {
  if (stop_senders_.raised()) return;
  stop_senders_.raise();
  for (DataStream& stream : streams_) {
    if (!stream.sending()) continue;
    stream.join();
    // Pushes out the tail that Nagle's algorithm holds back.
    if (!parameters_.udp) set_option(stream.fd(), IPPROTO_TCP, TCP_NODELAY, 1);
  }
  sending_ended_at_ = now_seconds();
}

void RunningTest::await_delivery(double seconds) {
  constexpr double kPollSeconds = 1e-3;
  const double deadline = now_seconds() + seconds;
  bool sent_any = false;
  for (const DataStream& stream : streams_) {
    sent_any = sent_any || stream.sending();
    while (stream.sending() && !is_sent(stream, parameters_.udp) && now_seconds() < deadline) {
      if (wait_until(control_.fd(), POLLIN, now_seconds() + kPollSeconds, control_.stop())) return;
      check_health(read_streams());
    }
  }
  // Sent data may still be in flight, on a slower path than the control connection's.
  const double flight_seconds = kPollSeconds + tcp_state(control_.fd()).rtt_us * 1e-6;
  if (sent_any) wait_until(-1, 0, now_seconds() + flight_seconds, control_.stop());
}

void RunningTest::close_senders() {
  for (const DataStream& stream : streams_) {
    if (stream.sending() && !parameters_.udp) ::shutdown(stream.fd(), SHUT_WR);
  }
}

void RunningTest::await_closing(double seconds) {
  const double deadline = now_seconds() + seconds;
  for (const DataStream& stream : streams_) {
    while (!parameters_.udp && !stream.progress().ended) {
      if (!wait_until(changed_.fd(), POLLIN, deadline, control_.stop())) return;
      changed_.clear();
    }
  }
}

const Results& RunningTest::finish() {
  if (results_) return *results_;
  stop_sending();
  stop_receivers_.raise();
  for (DataStream& stream : streams_) stream.join();

  Reading last = read_streams();
  Results results{.congestion = report_.local_congestion};
  const double percent_per_second = 100 / (last.at - started_at_);
  for (std::size_t index = 0; index < streams_.size(); ++index) {
    const StreamProgress progress = streams_[index].progress();
    results.cpu.user_percent += progress.user_seconds * percent_per_second;
    results.cpu.system_percent += progress.system_seconds * percent_per_second;
    // A receiver's time runs to its last byte, but a stall at the end does not shorten the test.
    const double planned_end =
        parameters_.quota_bytes() != 0
            ? previous_.at
            : std::min(sending_ended_at_,
                       parameters_.seconds > 0 ? origin_.at + parameters_.seconds : kNever);
    last.streams[index].counters.seconds =
        streams_[index].sending() ? sending_ended_at_
                                  : std::max({progress.last_moved_at, planned_end, previous_.at});
  }
  close_interval(last);

  const std::vector<StreamSample> totals = between(origin_, last);
  for (std::size_t index = 0; index < streams_.size(); ++index) {
    StreamReport& stream = report_.streams[index];
    (stream.sending ? stream.sent : stream.received) = totals[index].counters;
    const Counters& omitted = origin_.streams[index].counters;
    StreamResult result{totals[index].counters, omitted.packets, omitted.lost};
    result.counters.packets += omitted.packets;
    result.counters.lost += omitted.lost;
    results.streams.push_back(result);
    const std::vector<double>& samples = streams_[index].round_trip_seconds();
    report_.round_trip_seconds.insert(report_.round_trip_seconds.end(), samples.begin(),
                                      samples.end());
  }
  report_.local_cpu = results.cpu;
  return results_.emplace(std::move(results));
}

}  // namespace ringrun::detail::tcpbench
