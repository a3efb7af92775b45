// Ports, at which a server and a client that have not met trade one greeting each.
//
// A port is a listener with a key of its own, and its name holds both. The client sends its
// greeting, and waits its turn. The server answers with its own, and the client confirms. Only then
// has the server accepted it, so a client that gives up never uses up an accept.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>

#include "runtime/control/services/service.hpp"
#include "runtime/worlds/contact.hpp"

namespace ringrun::detail {

// Belongs to the thread that runs `io`. A call that throws gives no reply.
class Ports {
 public:
  Ports(asio::io_context& io, PortRange range, std::chrono::seconds host_timeout);
  ~Ports();

  std::string open();  // returns its name
  void close(const std::string& name);

  // The reply has the other end's greeting.
  void accept(const std::string& name, std::string greeting, control::Reply reply);
  // A timeout of 0 is none.
  void connect(const std::string& name, std::string greeting, double timeout_seconds,
               control::Reply reply);

 private:
  class Port;
  class Call;

  Port& find(const std::string& name);

  asio::io_context& io_;
  PortRange range_;
  std::chrono::seconds host_timeout_;
  std::map<std::string, std::unique_ptr<Port>, std::less<>> open_;  // by name
  std::list<Call> calls_;
};

}  // namespace ringrun::detail
