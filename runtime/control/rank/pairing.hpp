// Gives two ranks a data socket, and lets them trade offers over it first.
//
// Ranks listen, and know where the others do. A rank that wants a link dials its peer, so the
// coordinator has no part in it. If both dial at once, the lower rank chooses the socket that
// stays.
//
// If that brings no connection soon, as when the peer is stopped or can only dial out, the two meet
// through the coordinator: the lower says that it is there, and the higher then dials patiently.
// They meet at once if the peer has no port, which is so for the last rank under --port-range.
#pragma once

#include <functional>
#include <list>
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
  Table hosts;
  bool one_host = true;
  std::string own_address;  // by which this host reached the coordinator
  PortRange ports;
  std::string interface;          // on which this rank is dialled; empty: any
  std::uint16_t shared_port = 0;  // if not 0, another listens there and calls admit()
  std::chrono::seconds host_timeout{};

  std::function<void(int peer)> send;  // through the coordinator, to its take_message()
  std::function<void(const Error& error)> on_error;
};

// Belongs to the control thread.
class Pairing {
 public:
  Pairing(asio::io_context& io, PairingSettings settings, SessionListener& listener);
  ~Pairing();

  // Returns this rank's row of the table that set_contacts() takes. Throws if it cannot listen.
  TableRow listen();
  void set_contacts(Table contacts) { contacts_ = std::move(contacts); }

  void admit(Connection connection);
  void dial(int peer);
  void take_message(int peer);

 private:
  struct Exchange;
  using Sockets = std::list<std::unique_ptr<SocketStream>>;

  DialSettings dial_settings(int peer) const;
  void take_connection(int peer, Connection connection);
  void await_choice(int peer, Sockets::iterator socket);
  void begin_exchange(int peer, std::unique_ptr<SocketStream> stream);
  void advance_exchange(int peer);
  void guarded(int peer, const Task& step);

  asio::io_context& io_;
  PairingSettings settings_;
  SessionListener& session_listener_;
  std::optional<Listener> listener_;
  Table contacts_;
  std::map<std::uint32_t, std::string> working_addresses_;  // by host
  std::set<int> requested_;
  std::set<int> connected_;
  Sockets unchosen_;  // to lower ranks
  std::map<int, std::unique_ptr<Dialler>> diallers_;
  std::map<int, std::unique_ptr<Exchange>> exchanges_;
};

}  // namespace ringrun::detail::control
