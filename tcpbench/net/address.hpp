#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <vector>

namespace ringrun::detail::tcpbench {

// An IPv4 or IPv6 address with a port. IPv4 addresses mapped into IPv6 are held as IPv4.
class Address {
 public:
  Address() = default;
  explicit Address(const sockaddr* address);
  static Address any(int family);
  static Address local_end(int socket);
  static Address remote_end(int socket);

  int family() const { return storage_.sin6_family; }
  const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return family() == AF_INET ? sizeof(sockaddr_in) : sizeof storage_; }

  std::string host() const;
  std::uint16_t port() const { return ntohs(storage_.sin6_port); }
  Address with_port(std::uint16_t port) const;
  std::string text() const;  // "10.0.0.1 port 5201"
  int ip_header_bytes() const { return family() == AF_INET ? 20 : 40; }

 private:
  sockaddr_in6 storage_{};  // sockaddr_in has its family and port at the same offsets
};

// `family` is AF_UNSPEC, AF_INET or AF_INET6. Never returns an empty list.
std::vector<Address> resolve(const std::string& host, std::uint16_t port, int family = AF_UNSPEC);

}  // namespace ringrun::detail::tcpbench
