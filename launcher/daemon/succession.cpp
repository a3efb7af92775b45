#include "launcher/daemon/succession.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <utility>

namespace ringrun::detail {
namespace {

// `call` is bind or connect. The result is empty if it fails.
Descriptor open_office_socket(const std::string& name,
                              int (*call)(int, const sockaddr*, socklen_t)) {
  Descriptor socket = Descriptor::checked(
      ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "open a Unix socket");
  sockaddr_un address{.sun_family = AF_UNIX};
  const auto bytes =
      static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 +
                             name.copy(address.sun_path + 1, sizeof address.sun_path - 1));
  if (call(socket.get(), reinterpret_cast<const sockaddr*>(&address), bytes) != 0) socket.reset();
  return socket;
}

// Anyone can hold or call an abstract name.
bool is_peer_this_user(const Descriptor& socket) {
  ucred peer{};
  socklen_t bytes = sizeof peer;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &bytes) == 0 &&
         peer.uid == ::geteuid();
}

}  // namespace

std::string daemon_name(std::uint64_t job, int host_number) {
  return fmt::format("ringrun-daemon-{}-{}", job, host_number);
}

void Succession::take_office(const std::string& name, control::Task on_successor) {
  Descriptor socket = open_office_socket(name, ::bind);
  // A stranger who has taken the name must not fail the job.
  if (!socket || ::listen(socket.get(), SOMAXCONN) != 0) return;
  on_successor_ = std::move(on_successor);
  listener_.emplace(io_, std::move(socket)).when_readable([this] { accept_successors(); });
}

void Succession::accept_successors() {
  Descriptor caller(::accept4(listener_->descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
  // Out of descriptors: the caller stays in the queue, where it sees the listener close too.
  if (!caller && errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) return;
  listener_->when_readable([this] { accept_successors(); });
  if (!caller || !is_peer_this_user(caller)) return;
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
                         control::Clock::duration limit, control::Task on_gone,
                         control::Task on_limit) {
  for (const std::string& name : predecessors) {
    Descriptor socket = open_office_socket(name, ::connect);
    if (!socket || !is_peer_this_user(socket)) continue;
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
