// IP addresses, their text, and looking them up by name.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringrun::detail {

// An IPv4 or IPv6 address with a port. IPv4 addresses mapped into IPv6 are held as IPv4.
class Address {
 public:
  Address() = default;
  explicit Address(const sockaddr* address);
  static Address any(int family);
  // "10.0.0.2", "fd00::2" or "fe80::2%eth0". It never asks a name server.
  static std::optional<Address> parse(const std::string& numeric_host, std::uint16_t port = 0);
  static Address local_end(int socket);
  static Address remote_end(int socket);

  int family() const { return storage_.sin6_family; }
  const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return family() == AF_INET ? sizeof(sockaddr_in) : sizeof storage_; }

  std::string host() const;               // numeric
  std::string host_without_zone() const;  // "fe80::2" for "fe80::2%eth0"
  std::uint16_t port() const { return ntohs(storage_.sin6_port); }
  Address with_port(std::uint16_t port) const;
  std::string text() const;           // "10.0.0.1 port 5201"
  std::string host_and_port() const;  // as join_host_port() writes it
  bool is_link_local() const;         // in IPv6's fe80::/10
  int ip_header_bytes() const { return family() == AF_INET ? 20 : 40; }

 private:
  sockaddr_in6 storage_{};  // sockaddr_in has its family and port at the same offsets
};

bool is_loopback(const std::string& numeric_host);

// "10.0.0.2:7070", "[fd00::2]:7070".
std::string join_host_port(std::string_view host, std::uint16_t port);

// The reverse, with neither part checked. Text without a colon is a port, and has no host.
struct HostPort {
  std::optional<std::string> host;
  std::string port;
};
HostPort split_host_port(std::string_view text);

// The next three ask the system's resolver, which may block.

struct Resolution {
  std::vector<Address> addresses;
  std::string failure;  // if there are none: "cannot resolve NAME: REASON"
};
// `family` is AF_UNSPEC, AF_INET or AF_INET6.
Resolution try_resolve(const std::string& host, std::uint16_t port = 0, int family = AF_UNSPEC);
// Throws if the name has no address.
std::vector<Address> resolve(const std::string& host, std::uint16_t port, int family = AF_UNSPEC,
                             std::string_view remedy = "check the name");
// The same addresses as numeric text, each once.
std::vector<std::string> resolve_host(const std::string& host);

}  // namespace ringrun::detail
