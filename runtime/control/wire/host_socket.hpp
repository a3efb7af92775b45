// How a rank connects to its host's daemon, with no handshake and no cryptography.
//
// The daemon has a datagram socket in Linux's abstract namespace. The rank makes a socket pair, and
// sends it one end with the ticket's password. The daemon's first message on that end has the
// ticket's countersign, since anyone may take the name once the daemon is gone.
//
// The name means nothing in another network namespace, so ranks also inherit a socket that is
// connected already.
#pragma once

#include <functional>
#include <memory>

#include "runtime/bootstrap/ticket.hpp"
#include "runtime/control/wire/channel.hpp"
#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail::control {

inline constexpr const char* kDaemonSocketVariable = "RINGRUN_DAEMON_FD";

class HostSocket {
 public:
  using OnChannel = std::function<void(std::unique_ptr<Channel> channel)>;

  HostSocket(asio::io_context& io, const RankTicket& ticket, OnChannel on_channel);

  // For the ranks to inherit, under the number that kDaemonSocketVariable gives them.
  int connected_descriptor() const noexcept { return connected_.get(); }

 private:
  void receive();

  RankTicket ticket_;
  OnChannel on_channel_;
  Watch socket_;
  Descriptor connected_;
};

// Whether this process is in the network namespace of a daemon that still runs.
bool shares_network_with_daemon(const RankTicket& ticket);

// Blocks while the daemon's socket is full. Throws if there is none.
std::unique_ptr<Channel> connect_to_daemon(asio::io_context& io, const RankTicket& ticket,
                                           int rank);

}  // namespace ringrun::detail::control
