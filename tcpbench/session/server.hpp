#pragma once

#include <functional>
#include <list>
#include <string>

#include "tcpbench/session/server_session.hpp"

namespace ringrun::detail::tcpbench {

struct ServerOptions {
  std::string bind_host;  // empty: every address
  int family = AF_UNSPEC;
  // It takes the first port of these that is free. 0 is any port.
  std::uint16_t first_port = kDefaultPort;
  std::uint16_t last_port = kDefaultPort;
  bool one_test = false;
  // If set, only cookies that start with it are served. A datagram that starts with it is
  // answered with its next kProbeLabelBytes, which lets a peer find the largest that arrives.
  std::string password;
  // Called for each connection that is rejected before it becomes a test.
  std::function<void(const std::string& message)> on_rejected;
  std::string device;  // empty: every interface
};

inline constexpr std::size_t kProbeLabelBytes = 4;

// Runs any number of tests at once, up to the limits in docs/tcpbench.md.
class Server {
 public:
  // Listens, or throws. The observer must outlive the server.
  Server(ServerOptions options, const Observer& observer);
  ~Server() { state_.stop.raise(); }

  std::uint16_t port() const noexcept { return port_; }
  // Serves until `stop` is raised, or the one test is over. Returns false if that test failed.
  bool run(const PollFlag& stop);

 private:
  // A connection whose cookie has not come yet.
  struct Pending {
    Descriptor socket;
    Address address;
    double deadline = 0;
    std::string cookie;
  };

  Descriptor open_shared(int family, int type, bool ipv6_only) const;
  void listen_on(const Address& address, bool is_last_attempt);
  void accept_connections();
  bool read_cookie(Pending& pending);
  void admit(Pending& pending);
  void reject(const Pending& pending, const std::string& why) const;
  void read_datagrams(int socket);
  void open_udp_stream(const Address& source);
  ServerSession* udp_turn_holder(const std::string& host);

  ServerOptions options_;
  ServerState state_;
  Descriptor tcp_listener_;
  Descriptor udp_listener_;
  std::uint16_t port_ = 0;
  int tests_ = 0;
  std::list<Pending> pending_;
  std::list<Address> hellos_;
  std::list<ServerSession> sessions_;
};

}  // namespace ringrun::detail::tcpbench
