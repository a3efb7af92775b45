#include "objectstore/server/listener.hpp"

#include <arpa/inet.h>
#include <netdb.h>

#include <array>
#include <memory>

#include "transport/base/text.hpp"

namespace ringrun::detail::store {

Listener listen_on(const std::string& place) {
  const std::size_t colon = place.rfind(':');
  std::string host = colon == std::string::npos ? "127.0.0.1" : place.substr(0, colon);
  const std::string port = place.substr(colon + 1);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || host.find('/') != std::string::npos || port.empty() ||
      port.find_first_not_of("0123456789") != std::string::npos) {
    throw Error(Fault::invalid_argument, "--listen cannot be " + quote(place),
                "give ADDRESS:PORT, such as 127.0.0.1:9000, or 0.0.0.0:9000 for every interface");
  }
  parse_integer(port, "the port of --listen", 0, UINT16_MAX);

  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), port.c_str(), &hints, &found)) {
    throw Error(Fault::invalid_argument,
                "cannot find the address " + quote(host) + ": " + ::gai_strerror(error),
                "give --listen one of this host's addresses");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);

  Listener listener;
  const std::string action = "listen on " + quote(place);
  listener.socket = Descriptor::checked(
      ::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), action);
  const int on = 1;
  ::setsockopt(listener.socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  sockaddr_in6 bound{};  // the port is at the same place in both families
  socklen_t bound_bytes = sizeof bound;
  if (::bind(listener.socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      ::listen(listener.socket.get(), SOMAXCONN) != 0 ||
      ::getsockname(listener.socket.get(), reinterpret_cast<sockaddr*>(&bound), &bound_bytes) !=
          0) {
    throw_system_error(action, "choose another address or port with --listen");
  }
  listener.address = numeric_address(found->ai_addr);
  const bool is_ipv6 = listener.address.find(':') != std::string::npos;
  listener.url = "http://" + (is_ipv6 ? '[' + listener.address + ']' : listener.address) + ':' +
                 std::to_string(ntohs(bound.sin6_port));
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
