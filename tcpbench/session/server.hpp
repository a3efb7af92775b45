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
  std::function<void(const std::string& message)> on_stranger;
  std::string device;  // empty: every interface
};

inline constexpr std::size_t kProbeLabelBytes = 4;

// Runs any number of tests at once, up to the limits in docs/tcpbench.md.
class Server {
 public:
  // Listens, or throws. The observer must outlive the server.
  Server(ServerOptions options, const Observer& observer);
  ~Server();

  std::uint16_t port() const noexcept { return port_; }
  // Serves until `stop` is raised, or the one test is over. Returns false if that test failed.
  bool run(const Event& stop);

 private:
  // A connection whose cookie has not come yet.
  struct Newcomer {
    Descriptor socket;
    Address address;
    double deadline = 0;
    std::string cookie;
  };

  void listen_on(const Address& address);
  void accept_newcomers();
  bool hear(Newcomer& newcomer);
  void admit(Newcomer& newcomer);
  void turn_away(const Newcomer& newcomer, const std::string& why) const;
  void read_datagrams(int socket);
  void open_udp_stream(const Address& source);
  ServerSession* udp_turn_holder(const std::string& host);

  ServerOptions options_;
  ServerState state_;
  Descriptor tcp_listener_;
  Descriptor udp_listener_;
  std::uint16_t port_ = 0;
  int tests_ = 0;
  std::list<Newcomer> newcomers_;
  std::list<Address> hellos_;
  std::list<ServerSession> sessions_;
};

}  // namespace ringrun::detail::tcpbench
