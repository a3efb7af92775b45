#include "runtime/control/rank/redialler.hpp"

#include <utility>

#include "runtime/control/rank/fork_guard.hpp"
#include "runtime/control/wire/stream.hpp"

namespace ringrun::detail::control {

Redialler::Redialler(asio::io_context& io, Channel& channel, DialSettings settings,
                     Channel::OnEnd on_lost)
    : io_(io), channel_(channel), settings_(std::move(settings)), on_lost_(std::move(on_lost)) {
  settings_.self.role = Role::returning_rank;
  settings_.addresses = {channel.remote().host()};
  // A firewall may refuse too. If rank 0 is gone, the old connection will show it.
  settings_.doubts_refusals = [this] { return !channel_.is_broken(); };
  settings_.is_host_heard = [this] {
    return !channel_.is_broken() && !channel_.is_host_out_of_reach();
  };
  channel.watch_host(std::chrono::ceil<std::chrono::seconds>(settings_.timeout));
  channel.make_resumable([this] { dial(); });
}

// TCP would resume by itself, but its pauses grow with the outage.
void Redialler::check() {
  if (channel_.is_host_out_of_reach()) dial();
}

void Redialler::dial() {
  if (dialler_ || !on_lost_) return;
  dialler_.emplace(io_, settings_, std::bind_front(&Redialler::take_connection, this),
                   std::bind_front(&Redialler::take_failure, this));
}

void Redialler::take_connection(Connection connection) {
  dialler_.reset();
  forget_close_on_fork(channel_.descriptor());
  channel_.resume(connection.into_socket_stream());
  close_on_fork(channel_.descriptor());
}

void Redialler::take_failure(const std::string& outcomes) {
  const bool is_silent = dialler_->has_timed_out();
  dialler_.reset();
  std::exchange(on_lost_, nullptr)({is_silent, outcomes});
}

}  // namespace ringrun::detail::control
