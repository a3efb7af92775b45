// The launcher's end of OwnLauncher: it takes the requests of the process that started it.
#pragma once

#include <memory>
#include <optional>

#include "runtime/control/services/service.hpp"
#include "runtime/control/wire/connect.hpp"

namespace ringrun::detail {

class ParentChannel {
 public:
  struct Events {
    std::function<void(const control::ServiceRequest& request, control::Reply reply)> on_request;
    control::Task on_closed;  // also if the parent ends before it connects
  };

  // Listens on loopback, and writes to the pipe where and with which key.
  ParentChannel(asio::io_context& io, PortRange ports, Descriptor ticket_pipe, Events events);

 private:
  void await(pid_t parent);
  void adopt(control::Connection connection);

  Events events_;
  std::optional<control::Listener> listener_;
  control::Timer next_look_;
  std::unique_ptr<control::Channel> channel_;
};

}  // namespace ringrun::detail
