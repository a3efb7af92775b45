#pragma once

#include <string>

#include "tcpbench/net/waiting.hpp"
#include "tcpbench/protocol/messages.hpp"

namespace ringrun::detail::tcpbench {

// How long a peer may take over a step of setting up, and how long it may be silent after that.
inline constexpr double kSetUpSeconds = 3.5;
inline constexpr double kSilenceSeconds = 10;

// A test's control connection. Every failure is thrown as an Error that names the peer.
class Control {
 public:
  // `peer` is as in "the server at 10.0.0.1 port 5201".
  Control(Descriptor socket, std::string peer, const PollFlag& stop);

  int fd() const noexcept { return socket_.get(); }
  const std::string& peer() const noexcept { return peer_; }
  const PollFlag& stop() const noexcept { return stop_; }

  void send_bytes(std::string_view bytes);
  void send(TestState state);
  void send_message(std::string_view json);
  // For the last message after a failure. These never wait, and ignore errors.
  void try_send(TestState state) noexcept;
  void try_send(IperfError reason) noexcept;

  void expect(TestState wanted, double timeout_seconds);
  // For a peer that sent something or closed the connection out of turn.
  [[noreturn]] void fail_out_of_turn();
  std::string receive_message(std::size_t most_bytes, double timeout_seconds);

 private:
  std::string receive(std::size_t bytes, double deadline);
  [[noreturn]] void fail_on_state(char state);
  [[noreturn]] void fail_on_errno(int error_number) const;

  Descriptor socket_;
  std::string peer_;
  const PollFlag& stop_;
};

}  // namespace ringrun::detail::tcpbench
