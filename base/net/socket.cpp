#include "base/net/socket.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/descriptor_limit.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

std::string_view remedy_for_listening(int error) {
  if (error == EADDRINUSE) {
    return "choose other ports; --port-range needs one for each rank of a host, and one more";
  }
  if (error == EACCES) return "choose ports above 1023";
  return error == EADDRNOTAVAIL ? "check that an interface of this host has that address" : "";
}

}  // namespace

Descriptor try_open_socket(int family, int type) {
  return open_one_of_many([=] { return ::socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); });
}

Descriptor open_socket(int family, int type) {
  Descriptor socket = try_open_socket(family, type);
  if (!socket)
    throw_system_error(family == AF_INET ? "open an IPv4 socket" : "open an IPv6 socket");
  return socket;
}

void set_blocking(int socket) { ::fcntl(socket, F_SETFL, ::fcntl(socket, F_GETFL) & ~O_NONBLOCK); }

bool set_option(int socket, int level, int name, int value) noexcept {
  return ::setsockopt(socket, level, name, &value, sizeof value) == 0;
}

int get_option(int socket, int level, int name) noexcept {
  int value = 0;
  socklen_t size = sizeof value;
  return ::getsockopt(socket, level, name, &value, &size) == 0 ? value : 0;
}

Address wildcard_address() {
  return Address::any(try_listen(Address::any(AF_INET6)) ? AF_INET6 : AF_INET);
}

std::string loopback_address() {
  const auto works = [](const char* host) {
    const std::optional<Address> address = Address::parse(host);
    return address && try_listen(*address);
  };
  return works("127.0.0.1") || !works("::1") ? "127.0.0.1" : "::1";
}

bool bind_and_listen(int socket, const Address& address) {
  constexpr int kLongestBacklog = 65535;  // the kernel lowers it to net.core.somaxconn
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  return ::bind(socket, address.data(), address.size()) == 0 &&
         ::listen(socket, kLongestBacklog) == 0;
}

Descriptor try_listen(const Address& address) {
  Descriptor socket = try_open_socket(address.family(), SOCK_STREAM);
  if (!socket) return {};
  if (address.family() == AF_INET6) set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind_and_listen(socket.get(), address)) return socket;
  const int error = errno;
  socket.reset();
  errno = error;
  return {};
}

Descriptor try_accept(int listener, Address* source) {
  sockaddr_in6 storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  Descriptor socket = open_one_of_many(
      [&] { return ::accept4(listener, address, &size, SOCK_CLOEXEC | SOCK_NONBLOCK); });
  if (socket && source != nullptr) *source = Address(address);
  return socket;
}

Descriptor listen_tcp(const std::string& numeric_host, PortRange ports) {
  const std::optional<Address> address =
      numeric_host.empty() ? wildcard_address() : Address::parse(numeric_host);
  if (!address) throw Error(Fault::system, quote(numeric_host) + " is not an IP address");

  // Processes that start together begin at different ports of the lower half, and so need few
  // tries. The upper half fills in order, since MASTER_PORT is the highest port that was free.
  const int count = std::max(ports.last - ports.first + 1, 1);
  const int lower_count = (count + 1) / 2;
  const int start = ::getpid() % lower_count;
  int error = 0;
  for (int tries = 0; tries < count; ++tries) {
    const int offset = tries < lower_count ? (start + tries) % lower_count : tries;
    if (Descriptor socket = try_listen(address->with_port(ports.first + offset))) return socket;
    error = errno;
    if (error != EADDRINUSE && error != EACCES) break;
  }
  std::string place = address->with_port(ports.first).host_and_port();
  if (count > 1) place += fmt::format("-{}", ports.last);
  throw_system_error("listen on " + place, remedy_for_listening(error), error);
}

int start_connecting(int socket, const Address& address) {
  return ::connect(socket, address.data(), address.size()) == 0 || errno == EINPROGRESS ? 0 : errno;
}

int connect_error(int socket) { return get_option(socket, SOL_SOCKET, SO_ERROR); }

}  // namespace ringrun::detail
