#include "objectstore/server/listener.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netdb.h>

#include <array>
#include <cstring>
#include <memory>

#include "base/text.hpp"

namespace ringrun::detail::store {
namespace {

// Gives the port that it got. If it got none, that is 0 and errno has the reason.
std::uint16_t bind_and_listen(int socket, const addrinfo& address, int port) {
  const int on = 1;
  ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  sockaddr_in6 bound{};  // the port is at the same place in both families
  std::memcpy(&bound, address.ai_addr, address.ai_addrlen);
  bound.sin6_port = htons(static_cast<std::uint16_t>(port));
  auto* generic = reinterpret_cast<sockaddr*>(&bound);
  socklen_t bytes = address.ai_addrlen;
  const bool listens = ::bind(socket, generic, bytes) == 0 && ::listen(socket, SOMAXCONN) == 0 &&
                       ::getsockname(socket, generic, &bytes) == 0;
  return listens ? ntohs(bound.sin6_port) : 0;
}

}  // namespace

Listener listen_on(const std::string& place, PortRange ports) {
  const std::size_t colon = place.rfind(':');
  std::string host = colon == std::string::npos ? "127.0.0.1" : place.substr(0, colon);
  const std::string port = place.substr(colon + 1);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || host.find('/') != std::string::npos || port.empty() ||
      port.find_first_not_of("0123456789") != std::string::npos) {
    throw Error(Fault::invalid_argument, "--listen cannot be " + quote(place),
                "give ADDRESS:PORT, such as 127.0.0.1:9000, or 0.0.0.0:9000 for every interface");
  }
  const auto asked =
      static_cast<std::uint16_t>(parse_integer(port, "the port of --listen", 0, UINT16_MAX));
  if (asked != 0) ports = {asked, asked};

  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), port.c_str(), &hints, &found)) {
    throw Error(Fault::invalid_argument,
                fmt::format("cannot find the address {}: {}", quote(host), ::gai_strerror(error)),
                "give --listen one of this host's addresses");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);

  Listener listener;
  std::string action = "listen on " + quote(place);
  std::string_view remedy = "choose another address or port with --listen";
  if (asked == 0 && ports.first != 0) {
    action += fmt::format(" within ports {}-{}", ports.first, ports.last);
    remedy = "widen --port-range, or choose another address with --listen";
  }
  std::uint16_t bound_port = 0;
  for (int next = ports.first; bound_port == 0; ++next) {
    listener.socket = Descriptor::checked(
        ::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), action);
    bound_port = bind_and_listen(listener.socket.get(), *found, next);
    if (bound_port == 0 && (next >= ports.last || (errno != EADDRINUSE && errno != EACCES))) {
      throw_system_error(action, remedy);
    }
  }
  listener.host = host;
  listener.address = numeric_address(found->ai_addr);
  const bool is_ipv6 = listener.address.find(':') != std::string::npos;
  listener.url = fmt::format("http://{}:{}",
                             is_ipv6 ? '[' + listener.address + ']' : listener.address, bound_port);
  return listener;
}

std::string numeric_address(const sockaddr* address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (address->sa_family == AF_INET) {
    ::inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(address)->sin_addr, text.data(),
                text.size());
  } else if (address->sa_family == AF_INET6) {
    const in6_addr& six = reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr;
    const bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&six);
    ::inet_ntop(is_ipv4 ? AF_INET : AF_INET6, six.s6_addr + (is_ipv4 ? 12 : 0), text.data(),
                text.size());
  }
  return text.data();
}

}  // namespace ringrun::detail::store
