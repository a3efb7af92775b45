#include "launcher/modes/doctor/path_check.hpp"

#include <algorithm>

#include "tcpbench/session/server.hpp"
#include "tcpbench/sweep/sampled_test.hpp"
#include "tcpbench/sweep/statistics.hpp"

namespace ringrun::detail::doctor {
namespace {

using namespace tcpbench;

constexpr int kUdpHeaderBytes = 8;
constexpr int kTcpHeaderBytes = 20;
constexpr int kSmallPacketBytes = 128;
constexpr int kLargestPacketBytes = 65535;

// Finds the largest packet that arrives. Small markers follow the probes, so a probe counts as
// dropped when a marker overtakes it, and not when the peer is merely slow.
class PacketProbe {
 public:
  PacketProbe(const Address& server, const std::string& password, const PollFlag& stop)
      : server_(server),
        password_(password),
        stop_(stop),
        socket_(open_socket(server.family(), SOCK_DGRAM)) {
    forbid_fragments(socket_.get(), server.family());
  }

  // Returns 0 if not even small ones are answered.
  int largest_bytes(int most_bytes) {
    if (arrives(most_bytes)) return most_bytes;
    int fits = kSmallPacketBytes;
    for (int too_large = most_bytes; answering_ && too_large - fits > 1;) {
      const int middle = (fits + too_large) / 2;
      (arrives(middle) ? fits : too_large) = middle;
    }
    return answering_ ? fits : 0;
  }

 private:
  void send_copies(int packet_bytes, const std::string& label) const {
    constexpr int kCopies = 3;
    std::string datagram = password_ + label;
    datagram.resize(packet_bytes - server_.ip_header_bytes() - kUdpHeaderBytes);
    for (int copy = 0; copy < kCopies; ++copy) {
      ::sendto(socket_.get(), datagram.data(), datagram.size(), 0, server_.data(), server_.size());
    }
  }

  bool arrives(int packet_bytes) {
    constexpr int kAttempts = 4;
    constexpr double kAnswerSeconds = 0.3;
    const std::string probe = random_letters(kProbeLabelBytes);
    for (int overtaken = 0, unanswered = 0; overtaken < kAttempts && answering_;) {
      const std::string marker = random_letters(kProbeLabelBytes);
      send_copies(packet_bytes, probe);
      send_copies(kSmallPacketBytes, marker);
      const double deadline = now_seconds() + kAnswerSeconds;
      std::string label(kProbeLabelBytes, '\0');
      while (label != marker && wait_until(socket_.get(), POLLIN, deadline, stop_)) {
        ::recv(socket_.get(), label.data(), label.size(), 0);
        if (label == probe) return true;
      }
      ++(label == marker ? overtaken : unanswered);
      answering_ = unanswered < kAttempts;
    }
    return false;
  }

  Address server_;
  const std::string& password_;
  const PollFlag& stop_;
  Descriptor socket_;
  bool answering_ = true;
};

void look_up_route(const Address& server, PathFacts& path) {
  const Descriptor socket = open_socket(server.family(), SOCK_DGRAM);
  if (const int reason = start_connecting(socket.get(), server); reason != 0) {
    throw_system_error("find a route to " + server.host(), {}, reason);
  }
  path.from_address = Address::local_end(socket.get()).host();
  path.to_address = server.host();
  path.route_mtu_bytes = server.family() == AF_INET
                             ? get_option(socket.get(), IPPROTO_IP, IP_MTU)
                             : get_option(socket.get(), IPPROTO_IPV6, IPV6_MTU);
  path.route_mtu_bytes = std::min(path.route_mtu_bytes, kLargestPacketBytes);
}

// TCP resends a few segments on any path, to probe it when an acknowledgement is late.
double resent_percent(const SampledTest& test, int segment_bytes) {
  constexpr std::int64_t kStraySegments = 2;
  const Counters sent = test.total(Direction::to_server, End::sender);
  const Counters received = test.total(Direction::to_server, End::receiver);
  const auto resent =
      static_cast<double>(std::max<std::int64_t>(0, sent.retransmits - kStraySegments));
  return 100 * resent / (resent + 1 + static_cast<double>(received.bytes) / segment_bytes);
}

}  // namespace

// The kernel's pacing alone would send 64 KiB at a time to a near peer, so the writes are short.
// It keeps a sender that has fallen behind from catching up at full speed.
Parameters paced_streams(double bits_per_second, int streams, double seconds) {
  constexpr double kLeastBitsPerSecond = 1e5;
  constexpr double kBlockSeconds = 0.003;
  constexpr double kCatchUpShare = 1.1;
  const double stream_rate = std::max(bits_per_second / streams, kLeastBitsPerSecond);
  return {.no_delay = true,
          .seconds = seconds,
          .streams = std::uint64_t(streams),
          .block_bytes = std::clamp<std::uint64_t>(std::uint64_t(stream_rate / 8 * kBlockSeconds),
                                                   kKiB, kDefaultTcpBlockBytes),
          .bits_per_second = std::uint64_t(stream_rate),
          .kernel_bits_per_second = std::uint64_t(kCatchUpShare * stream_rate)};
}

void PathCheck::probe() {
  constexpr int kMostSegmentBytes = 32767;
  const Address server = resolve(client_.host, client_.port)[0];
  look_up_route(server, path_);
  path_.largest_packet_bytes =
      PacketProbe(server, client_.password, stop_).largest_bytes(path_.route_mtu_bytes);
  look_up_route(server, path_);  // a router may have told the kernel of a smaller MTU

  const Parameters ping{.echo = true, .seconds = 0, .total_blocks = 10, .block_bytes = 1};
  const double rtt_seconds =
      percentile(run_sampled_test(client_, ping, stop_).report.round_trip_seconds, 50);
  path_.rtt_us = rtt_seconds * 1e6;

  // Segments that fit get through a black hole, so the rate can still be measured.
  const int packet_bytes =
      path_.largest_packet_bytes != 0 ? path_.largest_packet_bytes : path_.route_mtu_bytes;
  segment_bytes_ = packet_bytes - server.ip_header_bytes() - kTcpHeaderBytes;
  bulk_ = {.seconds = seconds_,
           .omit_seconds = std::max(seconds_ / 4, std::min(2.0, 20 * rtt_seconds))};
  if (packet_bytes < path_.route_mtu_bytes) {
    bulk_.segment_bytes = std::clamp(segment_bytes_, 88, kMostSegmentBytes);
  }
}

void PathCheck::measure_rate() {
  constexpr int kWindows = 8;
  constexpr double kBusyCpuPercent = 80;
  const SampledTest one = run_sampled_test(client_, bulk_, stop_, seconds_ / kWindows);
  path_.bits_per_second = one.total(Direction::to_server, End::receiver).bits_per_second();
  path_.variation_percent = 100 * relative_deviation(one.window_bits_per_second);
  path_.retransmit_percent = resent_percent(one, segment_bytes_);
  path_.cpu_percent =
      std::max(one.report.local_cpu.total_percent(), one.report.remote_cpu.total_percent());
  if (path_.cpu_percent < kBusyCpuPercent) return;
  Parameters several = bulk_;
  several.streams = kParallelStreams;
  several.seconds /= 2;
  path_.parallel_bits_per_second = run_sampled_test(client_, several, stop_)
                                       .total(Direction::to_server, End::receiver)
                                       .bits_per_second();
}

void PathCheck::measure_loss() {
  if (path_.retransmit_percent > 0) measure_retransmissions();
  if (path_.largest_packet_bytes != 0) measure_datagram_loss();
}

// TCP finds a path's rate by overflowing its narrowest queue, so a stream at full speed is resent
// on a healthy path too. What one at half of that rate loses is the path's doing.
void PathCheck::measure_retransmissions() {
  Parameters paced = paced_streams(path_.bits_per_second / 2, 1, seconds_ / 2);
  paced.omit_seconds = bulk_.omit_seconds / 2;
  paced.segment_bytes = bulk_.segment_bytes;
  path_.retransmit_percent =
      std::min(path_.retransmit_percent,
               resent_percent(run_sampled_test(client_, paced, stop_), segment_bytes_));
}

// Sent singly and at a quarter of the path's rate, so that no queue overflows.
void PathCheck::measure_datagram_loss() {
  constexpr double kMostDatagramsPerSecond = 8000;
  constexpr double kLeastDatagramsPerSecond = 500;
  constexpr double kFrameOverheadBytes = 86;  // of Ethernet, IPv6 and UDP
  const double bytes_per_second = path_.bits_per_second / 4 / 8;
  const double datagram_bytes =
      std::clamp(std::min(bytes_per_second / kMostDatagramsPerSecond - kFrameOverheadBytes,
                          path_.largest_packet_bytes - 48.0),
                 16.0, 1200.0);
  const double datagrams_per_second =
      std::clamp(bytes_per_second / (datagram_bytes + kFrameOverheadBytes),
                 kLeastDatagramsPerSecond, kMostDatagramsPerSecond);
  const auto block_bytes = static_cast<std::uint64_t>(datagram_bytes);
  const Parameters asked{
      .udp = true,
      .no_offload = true,
      .seconds = seconds_ / 2,
      .block_bytes = block_bytes,
      .bits_per_second = static_cast<std::uint64_t>(8 * datagrams_per_second) * block_bytes};
  Counters received =
      run_sampled_test(client_, asked, stop_).total(Direction::to_server, End::receiver);
  received.lost = std::max<std::int64_t>(0, received.lost - received.overflowed);
  path_.lost_percent = received.lost_percent();
}

}  // namespace ringrun::detail::doctor
