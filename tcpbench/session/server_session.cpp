#include "tcpbench/session/server_session.hpp"

#include <fmt/format.h>

#include <array>

#include "tcpbench/process/affinity.hpp"
#include "tcpbench/protocol/datagram.hpp"
#include "tcpbench/session/running_test.hpp"

namespace ringrun::detail::tcpbench {
namespace {

constexpr int kMostStreamsInUse = 1024;
// Shorter than a client's timeout, so that a client that is queued behind a silent one is served.
constexpr double kUdpHelloSeconds = kSetUpSeconds - 0.5;

void resend_welcome(int socket) {
  std::array<char, kUdpHello.size() + 1> bytes{};
  if (::recv(socket, bytes.data(), bytes.size(), 0) == static_cast<ssize_t>(kUdpHello.size())) {
    ::send(socket, kUdpWelcome.data(), kUdpWelcome.size(), 0);
  }
}

}  // namespace

ServerSession::ServerSession(Descriptor socket, std::string cookie, int test_number,
                             ServerState& server)
    : server_(server),
      cookie_(std::move(cookie)),
      local_(Address::local_end(socket.get())),
      client_host_(Address::remote_end(socket.get()).host()),
      report_{.is_client = false,
              .test_number = test_number,
              .peer_host = client_host_,
              .peer_port = Address::remote_end(socket.get()).port(),
              .cookie = cookie_,
              .start_time = WallClock::now()},
      control_(std::move(socket),
               fmt::format("the client at {} port {}", client_host_, report_.peer_port),
               server.stop),
      thread_(&ServerSession::run, this) {}

ServerSession::~ServerSession() { thread_.join(); }

void ServerSession::grant_udp_turn() {
  Need waiting = Need::udp_turn;
  need_.compare_exchange_strong(waiting, Need::udp_stream);
  delivery_.raise();
}

void ServerSession::deliver(Descriptor stream) {
  const std::lock_guard lock(mutex_);
  delivered_.push_back(std::move(stream));
  if (delivered_.size() >= report_.parameters.socket_count()) need_.store(Need::nothing);
  delivery_.raise();
}

void ServerSession::announce(Need need) {
  need_.store(need);
  server_.session_changed.raise();
}

void ServerSession::run() noexcept {
  try {
    serve();
  } catch (const TestRefused& refusal) {
    control_.try_send(refusal.reason());
    report_.error = fmt::format("refused {}: {}", control_.peer(), refusal.what());
  } catch (const std::exception& error) {
    control_.try_send(TestState::server_terminate);
    report_.error = error.what();
    report_.interrupted = server_.stop.raised();
  }
  server_.streams_in_use -= reserved_streams_;
  announce(Need::nothing);
  if (server_.observer.ended) server_.observer.ended(report_);
  ended_.store(true);
  server_.session_changed.raise();
}

std::vector<Descriptor> ServerSession::collect_streams() {
  const Parameters& asked = report_.parameters;
  announce(asked.udp ? Need::udp_turn : Need::tcp_stream);
  while (need() == Need::udp_turn) {
    if (!wait_until(delivery_.fd(), POLLIN, now_seconds() + kSetUpSeconds, server_.stop)) {
      throw TestRefused(IperfError::busy,
                        "other tests from that address are still opening UDP streams");
    }
    delivery_.clear();
  }
  control_.send(TestState::create_streams);

  const double timeout_seconds = asked.udp ? kUdpHelloSeconds : kSetUpSeconds;
  double deadline = now_seconds() + timeout_seconds;
  for (std::size_t count = 0;;) {
    std::array<pollfd, 4> watched{
        {{delivery_.fd(), POLLIN}, {control_.fd(), POLLIN}, {server_.stop.fd(), POLLIN}, {-1}}};
    {
      const std::lock_guard lock(mutex_);
      delivery_.clear();
      if (delivered_.size() >= asked.socket_count()) return std::move(delivered_);
      if (std::exchange(count, delivered_.size()) != delivered_.size()) {
        deadline = now_seconds() + timeout_seconds;
      }
      if (asked.udp && count != 0) watched[3] = {delivered_.back().get(), POLLIN};
    }
    if (!poll_until(watched, deadline) || now_seconds() > deadline + timeout_seconds) {
      throw TestRefused(IperfError::stream_connect, "its data streams did not arrive",
                        "check any firewall on the way");
    }
    if (server_.stop.raised()) throw Interrupted();
    if (watched[1].revents != 0) control_.fail_out_of_turn();
    if (watched[3].revents != 0) resend_welcome(watched[3].fd);
  }
}

void ServerSession::serve() {
  control_.send(TestState::exchange_parameters);
  report_.parameters =
      decode_parameters(control_.receive_message(kMostParameterBytes, kSetUpSeconds));
  const Parameters& asked = report_.parameters;
  reserved_streams_ = static_cast<int>(asked.socket_count());
  const int streams_in_use = (server_.streams_in_use += reserved_streams_);
  if (streams_in_use > kMostStreamsInUse) {
    throw TestRefused(IperfError::busy,
                      fmt::format("the limit of {} streams is reached", kMostStreamsInUse));
  }
  if (asked.server_cpu) run_on_cpu(*asked.server_cpu);  // for this test's threads only
  // Tried on a spare socket first, so that a refusal is sent while the client still reads for one.
  configure_data_socket(open_socket(local_.family(), asked.udp ? SOCK_DGRAM : SOCK_STREAM).get(),
                        local_.family(), asked);
  std::vector<Descriptor> sockets = collect_streams();
  for (const Descriptor& socket : sockets) {
    configure_data_socket(socket.get(), local_.family(), asked);
  }

  control_.send(TestState::test_start);
  RunningTest test(std::move(sockets), control_, server_.observer, report_);
  try {
    control_.send(TestState::test_running);
    test.run();
    control_.expect(TestState::test_end, kSetUpSeconds);
    test.stop_sending();
    test.close_senders();
    if (asked.udp) test.await_delivery(1);
  } catch (...) {
    test.finish();
    throw;
  }
  Results own = test.finish();
  control_.send(TestState::exchange_results);
  const std::string text = control_.receive_message(kMostResultBytes, kSilenceSeconds);
  add_peer_results(report_, own, decode_results(text, own.streams.size()));
  if (asked.get_server_output && server_.observer.output_for_client) {
    own.server_output = server_.observer.output_for_client(report_);
  }
  control_.send_message(encode(own));
  control_.send(TestState::display_results);
  control_.expect(TestState::done, kSilenceSeconds);
}

}  // namespace ringrun::detail::tcpbench
