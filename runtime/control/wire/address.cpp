#include "runtime/control/wire/address.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "base/descriptor_limit.hpp"
#include "base/text.hpp"

namespace ringrun::detail::control {
namespace {

using AddressList = std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)>;

AddressList look_up(const std::string& name, std::uint16_t port, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  const int error = ::getaddrinfo(name.c_str(), std::to_string(port).c_str(), &hints, &list);
  if (error != 0) {
    throw Error(Fault::system, fmt::format("cannot find the address of {}: {}", quote(name),
                                           ::gai_strerror(error)));
  }
  return {list, &::freeaddrinfo};
}

Endpoint to_endpoint(const sockaddr* address) {
  const socklen_t bytes =
      address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  std::array<char, 128> host{};
  std::array<char, 8> port{};
  if (::getnameinfo(address, bytes, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    throw Error(Fault::system, "a socket has no IP address");
  }
  // A listener on both families sees an IPv4 peer in this form.
  constexpr std::string_view kMapped = "::ffff:";
  std::string_view text = host.data();
  if (text.starts_with(kMapped) && text.find('.') != std::string_view::npos) {
    text.remove_prefix(kMapped.size());
  }
  return {std::string(text), static_cast<std::uint16_t>(std::stoi(port.data()))};
}

Endpoint ask_endpoint(int socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  socklen_t bytes = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  if (ask(socket, address, &bytes) != 0) throw_system_error("read a socket's address");
  return to_endpoint(address);
}

void add_once(std::vector<std::string>& addresses, std::string address) {
  if (std::find(addresses.begin(), addresses.end(), address) != addresses.end()) return;
  addresses.push_back(std::move(address));
}

Descriptor open_socket(int family) {
  return open_one_of_many(
      [family] { return ::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
}

// Gives no descriptor, and leaves the reason in errno, if it cannot.
Descriptor try_listen(const std::string& address, std::uint16_t port) {
  const AddressList found = look_up(address, port, AI_NUMERICHOST);
  Descriptor socket = open_socket(found->ai_family);
  if (!socket) return {};
  const int on = 1;
  const int off = 0;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (found->ai_family == AF_INET6) {
    ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  }
  constexpr int kLongestBacklog = 65535;  // the kernel lowers it to net.core.somaxconn
  if (::bind(socket.get(), found->ai_addr, found->ai_addrlen) == 0 &&
      ::listen(socket.get(), kLongestBacklog) == 0) {
    return socket;
  }
  const int error = errno;
  socket.reset();
  errno = error;
  return {};
}

}  // namespace

std::string Endpoint::to_text() const {
  const bool bracket = address.find(':') != std::string::npos;
  return fmt::format("{}:{}", bracket ? "[" + address + "]" : address, port);
}

bool is_loopback(const std::string& address) {
  return address.starts_with("127.") || address == "::1";
}

std::string loopback_address() {
  return try_listen("127.0.0.1", 0) || !try_listen("::1", 0) ? "127.0.0.1" : "::1";
}

std::vector<std::string> interface_addresses() {
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) throw_system_error("list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(list, &::freeifaddrs);
  std::vector<std::string> addresses;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family) continue;
      if ((entry->ifa_flags & IFF_RUNNING) == 0) continue;
      std::string address = to_endpoint(entry->ifa_addr).address;
      if (is_loopback(address) || address.starts_with("fe80:")) continue;
      add_once(addresses, std::move(address));
    }
  }
  return addresses;
}

std::vector<std::string> resolve_host(const std::string& name) {
  std::vector<std::string> addresses;
  const AddressList found = look_up(name, 0, 0);
  for (const addrinfo* entry = found.get(); entry != nullptr; entry = entry->ai_next) {
    add_once(addresses, to_endpoint(entry->ai_addr).address);
  }
  return addresses;
}

Endpoint local_endpoint(int socket) { return ask_endpoint(socket, &::getsockname); }
Endpoint remote_endpoint(int socket) { return ask_endpoint(socket, &::getpeername); }

Descriptor listen_tcp(const std::string& address, PortRange ports) {
  std::string chosen = address;
  if (chosen.empty()) chosen = try_listen("::", 0) ? "::" : "0.0.0.0";

  // Processes that start together begin at different ports of the lower half, and so need few
  // tries. The upper half fills in order, since MASTER_PORT is the highest port that was free.
  const int count = std::max(ports.last - ports.first + 1, 1);
  const int lower_count = (count + 1) / 2;
  const int start = ::getpid() % lower_count;
  int error = 0;
  for (int tries = 0; tries < count; ++tries) {
    const int offset = tries < lower_count ? (start + tries) % lower_count : tries;
    const auto port = static_cast<std::uint16_t>(ports.first + offset);
    if (Descriptor socket = try_listen(chosen, port)) return socket;
    error = errno;
    if (error != EADDRINUSE && error != EACCES) break;
  }
  std::string place = Endpoint{chosen, ports.first}.to_text();
  if (count > 1) place += fmt::format("-{}", ports.last);
  std::string_view remedy;
  if (error == EADDRINUSE) {
    remedy = "choose other ports; --port-range needs one for each rank of a host, and one more";
  }
  if (error == EACCES) remedy = "choose ports above 1023";
  if (error == EADDRNOTAVAIL) remedy = "check that an interface of this host has that address";
  throw_system_error("listen on " + place, remedy, error);
}

Descriptor begin_connect(const Endpoint& endpoint) {
  const AddressList found = look_up(endpoint.address, endpoint.port, AI_NUMERICHOST);
  Descriptor socket = open_socket(found->ai_family);
  if (!socket) throw_system_error("open a socket");
  if (::connect(socket.get(), found->ai_addr, found->ai_addrlen) != 0 && errno != EINPROGRESS) {
    throw_system_error("connect");
  }
  return socket;
}

}  // namespace ringrun::detail::control
