#include "tcpbench/protocol/control.hpp"

#include <fmt/format.h>
#include <linux/tcp.h>

#include <array>
#include <cstring>
#include <system_error>

#include "tcpbench/net/socket.hpp"

namespace ringrun::detail::tcpbench {
namespace {

constexpr std::string_view kCheckPeer =
    "check that it is `ringrun tcpbench` or iperf3, on that port, and still running";

std::string big_endian_word(std::uint32_t value) {
  value = htonl(value);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::uint32_t word_value(const std::string& bytes) {
  std::uint32_t value = 0;
  std::memcpy(&value, bytes.data(), sizeof value);
  return ntohl(value);
}

}  // namespace

Control::Control(Descriptor socket, std::string peer, const PollFlag& stop)
    : socket_(std::move(socket)), peer_(std::move(peer)), stop_(stop) {
  set_option(fd(), IPPROTO_TCP, TCP_NODELAY, 1);
  // The protocol has no heartbeat, but any peer's kernel answers these probes. The limit on lost
  // probes is high, since a test that floods the link loses many: check_health() decides instead.
  set_option(fd(), SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(fd(), IPPROTO_TCP, TCP_KEEPIDLE, 1);
  set_option(fd(), IPPROTO_TCP, TCP_KEEPINTVL, 1);
  set_option(fd(), IPPROTO_TCP, TCP_KEEPCNT, 120);
}

void Control::send_bytes(std::string_view bytes) {
  const double deadline = now_seconds() + kSilenceSeconds;
  while (!bytes.empty()) {
    const ssize_t sent = ::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno != EAGAIN) {
      fail_on_errno(errno);
    } else if (!wait_until(fd(), POLLOUT, deadline, stop_)) {
      throw Error(Fault::timeout, peer_ + " has stopped reading", kCheckPeer);
    }
  }
}

void Control::send(TestState state) { send_bytes(std::string(1, static_cast<char>(state))); }

void Control::send_message(std::string_view json) {
  send_bytes(big_endian_word(json.size()).append(json));
}

void Control::try_send(TestState state) noexcept {
  ::send(fd(), &state, sizeof state, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void Control::try_send(IperfError reason) noexcept {
  const std::string bytes = static_cast<char>(TestState::server_error) +
                            big_endian_word(static_cast<std::uint32_t>(reason)) +
                            big_endian_word(0);
  ::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::string Control::receive(std::size_t bytes, double deadline) {
  std::string text(bytes, '\0');
  for (std::size_t filled = 0; filled < bytes;) {
    if (!wait_until(fd(), POLLIN, deadline, stop_)) {
      throw Error(Fault::timeout, peer_ + " does not answer", kCheckPeer);
    }
    const ssize_t got = ::recv(fd(), text.data() + filled, bytes - filled, MSG_DONTWAIT);
    if (got > 0) filled += got;
    if (got == 0 || (got < 0 && errno != EAGAIN)) fail_on_errno(got == 0 ? EPIPE : errno);
  }
  return text;
}

void Control::expect(TestState wanted, double timeout_seconds) {
  const char state = receive(1, now_seconds() + timeout_seconds)[0];
  if (static_cast<TestState>(state) != wanted) fail_on_state(state);
}

void Control::fail_out_of_turn() { fail_on_state(receive(1, now_seconds() + kSetUpSeconds)[0]); }

std::string Control::receive_message(std::size_t most_bytes, double timeout_seconds) {
  const double deadline = now_seconds() + timeout_seconds;
  const std::uint32_t bytes = word_value(receive(sizeof bytes, deadline));
  if (bytes > most_bytes) {
    throw TestRefused(IperfError::parameters,
                      fmt::format("a control message of {} is above the limit of {}",
                                  format_bytes(bytes), format_bytes(most_bytes)));
  }
  return receive(bytes, deadline);
}

void Control::fail_on_state(char state) {
  switch (static_cast<TestState>(state)) {
    case TestState::access_denied:
      throw Error(Fault::peer_failed, peer_ + " is busy", "try again later");
    case TestState::server_terminate:
    case TestState::client_terminate: throw Error(Fault::peer_failed, peer_ + " was interrupted");
    case TestState::server_error: {
      const auto reason = static_cast<IperfError>(word_value(receive(8, now_seconds() + 1)));
      throw Error(Fault::peer_failed,
                  fmt::format("{} refused the test: {}", peer_, describe(reason)));
    }
    default: break;
  }
  std::array<char, 40> words{state};
  const ssize_t more = ::recv(fd(), words.data() + 1, words.size() - 1, MSG_DONTWAIT);
  throw Error(Fault::peer_failed,
              fmt::format("{} does not speak iperf3's protocol: it sent {}", peer_,
                          quote({words.data(), 1 + static_cast<std::size_t>(more > 0 ? more : 0)})),
              kCheckPeer);
}

void Control::fail_on_errno(int error_number) const {
  if (error_number == EPIPE || error_number == ECONNRESET) {
    throw Error(Fault::peer_failed, peer_ + " closed the connection", kCheckPeer);
  }
  throw Error(Fault::peer_failed,
              fmt::format("lost {}: {}", peer_, std::system_category().message(error_number)),
              "check the network");
}

}  // namespace ringrun::detail::tcpbench
