// Gives two ranks a data socket, and lets them trade offers over it first.
//
// The lower rank listens and the higher one connects, so a pair never gets two sockets. Either may
// start. Through the coordinator, the lower sends an invitation with its port and addresses, which
// the higher may ask for. A rank listens from its first invitation on, so ranks that share memory
// use no port.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/control/session.hpp"
#include "runtime/control/wire/connect.hpp"

namespace ringrun::detail::control {

struct PairingSettings {
  JobKey key;
  int rank = 0;
  std::vector<std::string> hosts;
  bool one_host = true;
  std::string own_address;  // by which this rank reached its coordinator
  PortRange ports;

  // Port 0 asks for an invitation.
  std::function<void(int peer, std::uint16_t port, const std::vector<std::string>& addresses)> send;
  std::function<void(const Error& error)> on_error;
};

// Belongs to the control thread.
class Pairing {
 public:
  Pairing(asio::io_context& io, PairingSettings settings, SessionListener& listener);
  ~Pairing();

  void dial(int peer);
  void take_message(int peer, std::uint16_t port, std::vector<std::string> addresses);

 private:
  struct Exchange;

  void invite(int peer);
  void connect(int peer, std::uint16_t port, std::vector<std::string> addresses);
  void begin_exchange(int peer, Connection connection);
  void advance_exchange(int peer);
  void guarded(int peer, const Task& step);

  asio::io_context& io_;
  PairingSettings settings_;
  SessionListener& session_listener_;
  std::optional<Listener> listener_;
  std::vector<std::string> own_addresses_;
  std::map<std::string, std::string> working_addresses_;  // by host
  std::set<int> requested_;                               // asked or invited
  std::set<int> connected_;
  std::map<int, std::unique_ptr<Dialler>> diallers_;
  std::map<int, std::unique_ptr<Exchange>> exchanges_;
};

}  // namespace ringrun::detail::control
