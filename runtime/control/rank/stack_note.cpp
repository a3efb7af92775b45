#include "runtime/control/rank/stack_note.hpp"

#include <poll.h>

#include "base/descriptor.hpp"
#include "runtime/control/diagnosis/stacks.hpp"

namespace ringrun::detail::control {

StackAddress::StackAddress(const std::string& host_socket_name) : name{.sun_family = AF_UNIX} {
  bytes = offsetof(sockaddr_un, sun_path) + 1 +
          (host_socket_name + "-stacks").copy(name.sun_path + 1, sizeof name.sun_path - 1);
}

void send_stack_note(const StackAddress& daemon, const StackNote& note,
                     std::string_view python_frames) noexcept {
  constexpr int kPatienceMs = static_cast<int>(1000 * kTakingStacksSeconds) + 250;
  const Descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  ucred listener{};
  socklen_t listener_bytes = sizeof listener;
  // In another network namespace, a stranger could hold the name.
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&daemon.name), daemon.bytes) != 0 ||
      ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &listener, &listener_bytes) != 0 ||
      (listener.uid != ::geteuid() && listener.uid != 0))
    return;
  std::array<iovec, 2> parts{{{const_cast<StackNote*>(&note), sizeof note},
                              {const_cast<char*>(python_frames.data()), python_frames.size()}}};
  const msghdr packet{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  pollfd closed{socket.get(), POLLIN, 0};
  if (::sendmsg(socket.get(), &packet, MSG_NOSIGNAL) > 0) ::poll(&closed, 1, kPatienceMs);
}

}  // namespace ringrun::detail::control
