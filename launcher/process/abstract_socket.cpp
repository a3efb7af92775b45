#include "launcher/process/abstract_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstddef>

#include "base/net/socket.hpp"

namespace ringrun::detail {
namespace {

Descriptor open_abstract_socket(const std::string& name, bool listens) {
  Descriptor socket = try_open_socket(AF_UNIX, SOCK_STREAM);
  if (!socket) return socket;
  sockaddr_un address{.sun_family = AF_UNIX};
  const auto bytes =
      static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 +
                             name.copy(address.sun_path + 1, sizeof address.sun_path - 1));
  const auto* const generic = reinterpret_cast<const sockaddr*>(&address);
  const bool is_open =
      listens ? ::bind(socket.get(), generic, bytes) == 0 && ::listen(socket.get(), SOMAXCONN) == 0
              : ::connect(socket.get(), generic, bytes) == 0;
  if (is_open) return socket;
  const int reason = errno;
  socket.reset();
  errno = reason;
  return socket;
}

}  // namespace

Descriptor try_listen_abstract(const std::string& name) { return open_abstract_socket(name, true); }

Descriptor try_connect_abstract(const std::string& name) {
  return open_abstract_socket(name, false);
}

bool is_same_user(const Descriptor& socket) {
  ucred peer{};
  socklen_t bytes = sizeof peer;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &bytes) == 0 &&
         peer.uid == ::geteuid();
}

}  // namespace ringrun::detail
