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

void measure_tcp(const ClientOptions& client, Parameters asked, int segment_bytes,
                 const PollFlag& stop, PathFacts& path) {
  constexpr int kWindows = 8;
  constexpr double kBusyCpuPercent = 80;
  const SampledTest one = run_sampled_test(client, asked, stop, asked.seconds / kWindows);
  const Counters sent = one.total(Direction::to_server, End::sender);
  const Counters received = one.total(Direction::to_server, End::receiver);
  path.bits_per_second = received.bits_per_second();
  path.variation_percent = 100 * relative_deviation(one.window_bits_per_second);
  const auto resent = static_cast<double>(std::max<std::int64_t>(0, sent.retransmits));
  path.retransmit_percent =
      100 * resent / (resent + 1 + static_cast<double>(received.bytes) / segment_bytes);
  path.cpu_percent =
      std::max(one.report.local_cpu.total_percent(), one.report.remote_cpu.total_percent());
  if (path.cpu_percent < kBusyCpuPercent) return;
  asked.streams = 4;
  asked.seconds /= 2;
  path.parallel_bits_per_second = run_sampled_test(client, asked, stop)
                                      .total(Direction::to_server, End::receiver)
                                      .bits_per_second();
}

// Sent slowly and singly, so that no queue overflows: any loss is then the link's.
void measure_loss(const ClientOptions& client, double seconds, const PollFlag& stop,
                  PathFacts& path) {
  constexpr double kDatagramsPerSecond = 8000;
  constexpr double kLeastBitsPerSecond = 4e6;
  const double bits_per_second = std::max(kLeastBitsPerSecond, path.bits_per_second / 4);
  const double datagram_bytes = std::clamp(
      std::min(bits_per_second / 8 / kDatagramsPerSecond, path.largest_packet_bytes - 48.0), 16.0,
      1200.0);
  const auto block_bytes = static_cast<std::uint64_t>(datagram_bytes);
  const Parameters asked{
      .udp = true,
      .no_offload = true,
      .seconds = seconds / 2,
      .block_bytes = block_bytes,
      .bits_per_second = static_cast<std::uint64_t>(8 * kDatagramsPerSecond) * block_bytes};
  Counters received =
      run_sampled_test(client, asked, stop).total(Direction::to_server, End::receiver);
  received.lost = std::max<std::int64_t>(0, received.lost - received.overflowed);
  path.lost_percent = received.lost_percent();
}

}  // namespace

void check_path(const ClientOptions& client, double seconds, const PollFlag& stop,
                PathFacts& path) {
  constexpr int kMostSegmentBytes = 32767;
  const Address server = resolve(client.host, client.port)[0];
  look_up_route(server, path);
  path.largest_packet_bytes =
      PacketProbe(server, client.password, stop).largest_bytes(path.route_mtu_bytes);
  look_up_route(server, path);  // a router may have told the kernel of a smaller MTU

  const Parameters ping{.echo = true, .seconds = 0, .total_blocks = 10, .block_bytes = 1};
  const double rtt_seconds =
      percentile(run_sampled_test(client, ping, stop).report.round_trip_seconds, 50);
  path.rtt_us = rtt_seconds * 1e6;

  // Segments that fit get through a black hole, so the rate can still be measured.
  const bool has_udp = path.largest_packet_bytes != 0;
  const int packet_bytes = has_udp ? path.largest_packet_bytes : path.route_mtu_bytes;
  const int segment_bytes = packet_bytes - server.ip_header_bytes() - kTcpHeaderBytes;
  Parameters bulk{.seconds = seconds,
                  .omit_seconds = std::max(seconds / 4, std::min(2.0, 20 * rtt_seconds))};
  if (packet_bytes < path.route_mtu_bytes) {
    bulk.segment_bytes = std::clamp(segment_bytes, 88, kMostSegmentBytes);
  }
  measure_tcp(client, bulk, segment_bytes, stop, path);
  if (has_udp) measure_loss(client, seconds, stop, path);
}

}  // namespace ringrun::detail::doctor
