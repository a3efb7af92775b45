#include "base/net/address.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

Address end_of_socket(int socket, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_in6 storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  if (ask(socket, address, &size) != 0) throw_system_error("read a socket's address");
  return Address(address);
}

std::string without_brackets(std::string_view host) {
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  return std::string(bracketed ? host.substr(1, host.size() - 2) : host);
}

Resolution look_up(const std::string& host, std::uint16_t port, int family, int flags) {
  const addrinfo hints{.ai_flags = flags, .ai_family = family, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int status = ::getaddrinfo(without_brackets(host).c_str(), nullptr, &hints, &first)) {
    return {.failure = fmt::format("cannot resolve {}: {}", quote(host), ::gai_strerror(status))};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  Resolution found;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    found.addresses.push_back(Address(entry->ai_addr).with_port(port));
  }
  return found;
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

std::optional<Address> Address::parse(const std::string& numeric_host, std::uint16_t port) {
  // getaddrinfo() alone would take "7" and "10.1" for IPv4 addresses, though they may be names.
  const bool dotted = numeric_host.find(':') == std::string::npos;
  if (in_addr ipv4{}; dotted && ::inet_pton(AF_INET, numeric_host.c_str(), &ipv4) != 1) return {};
  const Resolution found = look_up(numeric_host, port, AF_UNSPEC, AI_NUMERICHOST);
  if (found.addresses.empty()) return {};
  return found.addresses[0];
}

Address Address::local_end(int socket) { return end_of_socket(socket, ::getsockname); }
Address Address::remote_end(int socket) { return end_of_socket(socket, ::getpeername); }

std::string Address::host() const {
  std::array<char, NI_MAXHOST> name{};
  ::getnameinfo(data(), size(), name.data(), name.size(), nullptr, 0, NI_NUMERICHOST);
  return name.data();
}

std::string Address::host_without_zone() const {
  const std::string numeric = host();
  return numeric.substr(0, numeric.find('%'));
}

Address Address::with_port(std::uint16_t port) const {
  Address changed = *this;
  changed.storage_.sin6_port = htons(port);
  return changed;
}

std::string Address::text() const { return fmt::format("{} port {}", host(), port()); }
std::string Address::host_and_port() const { return join_host_port(host(), port()); }

bool Address::is_link_local() const {
  return family() == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&storage_.sin6_addr);
}

bool is_loopback(const std::string& numeric_host) {
  return numeric_host.starts_with("127.") || numeric_host == "::1";
}

std::string join_host_port(std::string_view host, std::uint16_t port) {
  if (host.find(':') != std::string_view::npos) return fmt::format("[{}]:{}", host, port);
  return fmt::format("{}:{}", host, port);
}

HostPort split_host_port(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return {.port = std::string(text)};
  return {without_brackets(text.substr(0, colon)), std::string(text.substr(colon + 1))};
}

Resolution try_resolve(const std::string& host, std::uint16_t port, int family) {
  return look_up(host, port, family, 0);
}

std::vector<Address> resolve(const std::string& host, std::uint16_t port, int family,
                             std::string_view remedy) {
  Resolution found = try_resolve(host, port, family);
  if (found.addresses.empty()) throw Error(Fault::system, found.failure, remedy);
  return std::move(found.addresses);
}

std::vector<std::string> resolve_host(const std::string& host) {
  std::vector<std::string> hosts;
  for (const Address& address : resolve(host, 0)) {
    if (std::ranges::count(hosts, address.host()) == 0) hosts.push_back(address.host());
  }
  return hosts;
}

}  // namespace ringrun::detail
