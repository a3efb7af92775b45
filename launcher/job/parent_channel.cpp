#include "launcher/job/parent_channel.hpp"

#include <nlohmann/json.hpp>

#include "base/net/socket.hpp"
#include "runtime/bootstrap/ticket.hpp"
#include "runtime/control/services/service_messages.hpp"

namespace ringrun::detail {

ParentChannel::ParentChannel(asio::io_context& io, PortRange ports, Descriptor ticket_pipe,
                             Events events)
    : events_(std::move(events)), next_look_(io) {
  const pid_t parent = ::getppid();
  const control::ListenSettings settings{control::JobKey::random(), loopback_address(), ports};
  listener_.emplace(io, settings,
                    [this](control::Connection connection) { adopt(std::move(connection)); });
  const std::string ticket =
      control::Ticket{settings.key, {settings.address}, listener_->port()}.to_text();
  if (::write(ticket_pipe.get(), ticket.data(), ticket.size()) != std::ssize(ticket)) {
    throw_system_error("answer the process that started this one",
                       "leave this mode to MPI_Comm_spawn");
  }
  await(parent);
}

// With no deadline, since the parent may be in a debugger.
void ParentChannel::await(pid_t parent) {
  next_look_.after(std::chrono::seconds(1),
                   [this, parent] { ::getppid() == parent ? await(parent) : events_.on_closed(); });
}

void ParentChannel::adopt(control::Connection connection) {
  next_look_.cancel();
  listener_.reset();
  channel_ = connection.into_channel();
  channel_->start(
      [this](const nlohmann::json& message, std::string_view bytes) {
        events_.on_request(control::read_request(message, bytes),
                           [this, id = control::read_request_id(message)](const auto& answer) {
                             channel_->send(control::write_answer(id, answer), answer.text);
                           });
      },
      [this](const control::ChannelEnd&) { events_.on_closed(); });
}

}  // namespace ringrun::detail
