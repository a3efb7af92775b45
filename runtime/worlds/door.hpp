// Gives two processes of different worlds a data socket. They share no coordinator, so each
// listens, with a key of its own that it hands out on its card.
//
// Whichever wants the socket dials, proves the key, and says who it is. The other takes the
// connection with '+'. If both dial at once, the lower id turns the other's away with '-'.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "runtime/worlds/contact.hpp"
#include "runtime/worlds/process_id.hpp"

namespace ringrun::detail {

// Belongs to the thread that runs `io`.
class Door {
 public:
  struct Events {
    std::function<void(const ProcessId& peer, Descriptor socket)> on_linked;  // once for each
    std::function<void(const ProcessId& peer, const std::string& reason)> on_unreachable;
  };

  // It is dialled on `interface`, unless that is empty. Throws if it cannot listen.
  Door(asio::io_context& io, const ProcessId& self, PortRange ports, std::string_view interface,
       std::chrono::seconds host_timeout, Events events);
  ~Door();

  const Contact& contact() const noexcept { return contact_; }
  void dial(const ProcessId& peer, const Contact& contact);

 private:
  struct Greeting;
  struct Dial;
  using Visitor = std::list<Greeting>::iterator;

  void introduce(const ProcessId& peer, control::Connection connection);
  void read_answer(const ProcessId& peer);
  void read_introduction(Visitor visitor);
  void link(ProcessId peer, control::SocketStream& stream);

  asio::io_context& io_;
  ProcessId self_;
  std::chrono::seconds host_timeout_;
  Events events_;
  control::JobKey key_ = control::JobKey::random();
  control::Listener listener_;
  Contact contact_;
  std::list<Greeting> visitors_;
  std::map<ProcessId, std::unique_ptr<Dial>> dials_;
  std::set<ProcessId> linked_;
};

}  // namespace ringrun::detail
