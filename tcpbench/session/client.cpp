#include "tcpbench/session/client.hpp"

#include <fmt/format.h>
#include <linux/tcp.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "tcpbench/protocol/datagram.hpp"
#include "tcpbench/session/running_test.hpp"

namespace ringrun::detail::tcpbench {
namespace {

class ClientSession {
 public:
  ClientSession(const ClientOptions& options, const Observer& observer, const PollFlag& stop,
                TestReport& report)
      : options_(options), observer_(observer), stop_(stop), report_(report) {}

  void run() {
    // By default one limit covers both the connection and the server's first message.
    double greeted_by = now_seconds() + options_.connect_seconds.value_or(kSetUpSeconds);
    Descriptor socket = connect_control(greeted_by);
    if (options_.connect_seconds) greeted_by = now_seconds() + kSetUpSeconds;
    Control control(std::move(socket), "the server at " + server_.text(), stop_);
    std::optional<RunningTest> test;
    try {
      control.send_bytes(cookie());
      control.expect(TestState::exchange_parameters, std::max(0.5, greeted_by - now_seconds()));
      std::vector<Descriptor> sockets = set_up(control);
      measure(test.emplace(std::move(sockets), control, observer_, report_), control);
    } catch (const TestRefused& refusal) {
      control.try_send(TestState::client_terminate);
      throw Error(Fault::peer_failed,
                  fmt::format("the test with {} failed: {}", control.peer(), refusal.what()));
    } catch (...) {
      control.try_send(TestState::client_terminate);
      if (test) test->finish();
      throw;
    }
  }

 private:
  std::string_view cookie() const { return {report_.cookie.c_str(), kCookieBytes}; }

  Descriptor open_bound(int family, int type, std::uint16_t port = 0) const {
    Descriptor socket = open_socket(family, type);
    bind_to_device(socket.get(), options_.device);
    if (port != 0) {
      // The last test's connection from this port may still be in TIME_WAIT.
      if (type == SOCK_STREAM) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
      const Address local = local_ ? *local_ : Address::any(family);
      bind_socket(socket.get(), local.with_port(port), "--cport");
    } else if (local_) {
      bind_socket(socket.get(), *local_);
    }
    return socket;
  }

  Descriptor open_stream(std::size_t index) const {
    const std::uint16_t first = options_.first_data_port;
    return open_bound(server_.family(), report_.parameters.udp ? SOCK_DGRAM : SOCK_STREAM,
                      first == 0 ? 0 : first + index);
  }

  [[noreturn]] void fail_to_connect(int error_number) const {
    throw_system_error("connect to " + server_.text(),
                       error_number == ECONNREFUSED
                           ? "start `ringrun tcpbench -s` or `iperf3 -s` there, or check -p"
                           : "check the address, and any firewall on the way",
                       error_number);
  }

  Descriptor connect_control(double deadline) {
    if (!options_.bind_host.empty())
      local_ = resolve_in_family(options_.bind_host, 0, options_.family)[0];
    const std::vector<Address> addresses = resolve_in_family(
        options_.host, options_.port, local_ ? local_->family() : options_.family);
    int error_number = 0;
    for (std::size_t index = 0; index < addresses.size(); ++index) {
      server_ = addresses[index];
      const auto left = static_cast<double>(addresses.size() - index);
      // Skips an IPv6 address on a host without IPv6.
      if (left > 1 && !try_open_socket(server_.family(), SOCK_STREAM)) continue;
      Descriptor socket = open_bound(server_.family(), SOCK_STREAM);
      const double now = now_seconds();
      error_number = connect_until(socket.get(), server_, now + (deadline - now) / left, stop_);
      if (error_number == 0) return socket;
    }
    fail_to_connect(error_number);
  }

  std::vector<Descriptor> set_up(Control& control) {
    Parameters& asked = report_.parameters;
    if (asked.block_bytes == 0) {
      // A datagram of TCP's segment size needs no fragments.
      const std::uint64_t segment_bytes = get_option(control.fd(), IPPROTO_TCP, TCP_MAXSEG);
      asked.block_bytes = asked.udp
                              ? std::clamp(segment_bytes, kLeastUdpBlockBytes, kMostUdpBlockBytes)
                              : kDefaultTcpBlockBytes;
    }
    control.send_message(encode(asked));
    control.expect(TestState::create_streams, kSetUpSeconds);
    // One after another, since both ends number the streams by their order.
    std::vector<Descriptor> sockets;
    while (sockets.size() < asked.socket_count()) {
      const int fd = sockets.emplace_back(open_stream(sockets.size())).get();
      configure_data_socket(fd, server_.family(), asked);
      const int error_number = connect_until(fd, server_, now_seconds() + kSetUpSeconds, stop_);
      if (error_number != 0) fail_to_connect(error_number);
      if (asked.udp) {
        greet_over_udp(fd, control);
      } else if (::send(fd, cookie().data(), kCookieBytes, MSG_NOSIGNAL) < 0) {
        fail_to_connect(errno);
      }
    }
    control.expect(TestState::test_start, kSetUpSeconds);
    control.expect(TestState::test_running, kSetUpSeconds);
    return sockets;
  }

  // The server has the stream once it sends any datagram, or its next control message.
  void greet_over_udp(int socket, const Control& control) const {
    constexpr int kAttempts = 3;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      ::send(socket, kUdpHello.data(), kUdpHello.size(), 0);
      std::array<pollfd, 3> watched{
          {{socket, POLLIN}, {control.fd(), POLLIN}, {stop_.fd(), POLLIN}}};
      if (!poll_until(watched, now_seconds() + 1)) continue;
      if (stop_.raised()) throw Interrupted();
      TestState next{};
      ::recv(control.fd(), &next, sizeof next, MSG_PEEK);
      if (attempt > 0 && next == TestState::server_error) break;  // the server timed out too
      // Only peeked, since it may be data already. The receiver ignores a kUdpWelcome.
      char first = 0;
      if (::recv(socket, &first, 1, MSG_PEEK) >= 0 || watched[1].revents != 0) return;
    }
    throw Error(Fault::timeout, control.peer() + " answers over TCP but not over UDP",
                "check that no firewall drops UDP on that port");
  }

  void measure(RunningTest& test, Control& control) {
    if (!test.run()) control.fail_out_of_turn();
    const bool counted = report_.parameters.quota_bytes() != 0;
    test.stop_sending();
    test.await_delivery(counted ? kNever : options_.drain_seconds);
    control.send(TestState::test_end);
    control.expect(TestState::exchange_results, kSilenceSeconds);
    test.await_closing(options_.drain_seconds);
    const Results& own = test.finish();
    control.send_message(encode(own));
    const bool wants_output = report_.parameters.get_server_output;
    const std::string text = control.receive_message(
        wants_output ? kMostResultBytesWithOutput : kMostResultBytes, kSilenceSeconds);
    const Results peer = decode_results(text, own.streams.size());
    add_peer_results(report_, own, peer);
    if (wants_output) report_.server_output = peer.server_output;
    control.expect(TestState::display_results, kSilenceSeconds);
    control.send(TestState::done);
  }

  const ClientOptions& options_;
  const Observer& observer_;
  const PollFlag& stop_;
  TestReport& report_;
  Address server_;
  std::optional<Address> local_;
};

}  // namespace

TestReport run_client(const ClientOptions& options, const Observer& observer,
                      const PollFlag& stop) {
  TestReport report{.peer_host = options.host,
                    .peer_port = options.port,
                    .cookie = make_cookie(options.password),
                    .start_time = WallClock::now(),
                    .parameters = options.parameters};
  try {
    ClientSession(options, observer, stop, report).run();
  } catch (const std::exception& error) {
    report.error = error.what();
    report.interrupted = stop.raised();
  }
  if (observer.ended) observer.ended(report);
  return report;
}

}  // namespace ringrun::detail::tcpbench
