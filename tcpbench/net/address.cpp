#include "tcpbench/net/address.hpp"

#include <fmt/format.h>
#include <netdb.h>

#include <array>
#include <cstring>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ringrun::detail::tcpbench {
namespace {

Address end_of_socket(int socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_in6 storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  if (ask(socket, address, &size) != 0) throw_system_error("find a connection's address");
  return Address(address);
}

}  // namespace

Address::Address(const sockaddr* address) {
  std::memcpy(&storage_, address,
              address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof storage_);
  if (family() != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&storage_.sin6_addr)) return;
  const sockaddr_in plain{AF_INET, storage_.sin6_port, {storage_.sin6_addr.s6_addr32[3]}};
  storage_ = {};
  std::memcpy(&storage_, &plain, sizeof plain);
}

Address Address::any(int family) {
  Address wildcard;
  wildcard.storage_.sin6_family = family;
  return wildcard;
}

Address Address::local_end(int socket) { return end_of_socket(socket, ::getsockname); }
Address Address::remote_end(int socket) { return end_of_socket(socket, ::getpeername); }

std::string Address::host() const {
  std::array<char, NI_MAXHOST> name{};
  ::getnameinfo(data(), size(), name.data(), name.size(), nullptr, 0, NI_NUMERICHOST);
  return name.data();
}

Address Address::with_port(std::uint16_t port) const {
  Address changed = *this;
  changed.storage_.sin6_port = htons(port);
  return changed;
}

std::string Address::text() const { return fmt::format("{} port {}", host(), port()); }

std::vector<Address> resolve(const std::string& host, std::uint16_t port, int family) {
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const std::string name = bracketed ? host.substr(1, host.size() - 2) : host;
  const addrinfo hints{.ai_family = family, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int status = ::getaddrinfo(name.c_str(), nullptr, &hints, &first); status != 0) {
    throw Error(Fault::system,
                fmt::format("cannot resolve {}: {}", quote(host), ::gai_strerror(status)),
                family == AF_UNSPEC ? "check the name" : "check the name, and -4, -6 and -B");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  std::vector<Address> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    addresses.push_back(Address(entry->ai_addr).with_port(port));
  }
  return addresses;
}

}  // namespace ringrun::detail::tcpbench
