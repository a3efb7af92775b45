#include "launcher/daemon/succession.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <utility>

#include "launcher/process/abstract_socket.hpp"

namespace ringrun::detail {

std::string daemon_name(std::uint64_t job, int host_number) {
  return fmt::format("ringrun-daemon-{}-{}", job, host_number);
}

void Succession::take_office(const std::string& name, control::Task on_successor) {
  Descriptor socket = try_listen_abstract(name);
  // A stranger who has taken the name must not fail the job.
  if (!socket) return;
  on_successor_ = std::move(on_successor);
  listener_.emplace(io_, std::move(socket)).when_readable([this] { accept_successors(); });
}

void Succession::accept_successors() {
  Descriptor caller(::accept4(listener_->descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
  // Out of descriptors: the caller stays in the queue, where it sees the listener close too.
  if (!caller && errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) return;
  listener_->when_readable([this] { accept_successors(); });
  if (!caller || !is_same_user(caller)) return;
  successors_.push_back(std::move(caller));
  if (on_successor_) std::exchange(on_successor_, {})();
}

void Succession::leave_office() {
  listener_.reset();
  successors_.clear();
  predecessors_.clear();
  deadline_.cancel();
}

void Succession::outwait(const std::vector<std::string>& predecessors,
                         control::Clock::duration limit, const control::Task& on_gone,
                         control::Task on_limit) {
  for (const std::string& name : predecessors) {
    Descriptor socket = try_connect_abstract(name);
    if (!socket && (errno == EMFILE || errno == ENFILE)) throw_system_error("open a Unix socket");
    if (!socket || !is_same_user(socket)) continue;
    const auto watch = predecessors_.emplace(predecessors_.end(), io_, std::move(socket));
    watch->when_readable([this, watch, on_gone] {
      predecessors_.erase(watch);
      if (!predecessors_.empty()) return;
      deadline_.cancel();
      on_gone();
    });
  }
  if (predecessors_.empty()) return on_gone();
  deadline_.after(limit, std::move(on_limit));
}

}  // namespace ringrun::detail
