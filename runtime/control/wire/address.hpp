// IP addresses, always as numeric text: "10.0.0.2", "fd00::2".
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "runtime/options.hpp"

namespace ringrun::detail::control {

struct Endpoint {
  std::string address;
  std::uint16_t port = 0;

  std::string to_text() const;  // "10.0.0.2:7070", "[fd00::2]:7070"
};

bool is_loopback(const std::string& address);

// 127.0.0.1, or ::1 on a host that has no IPv4.
std::string loopback_address();

// The addresses of this host's running interfaces, less loopback and IPv6 link-local ones.
// IPv4 comes first. Which of them another host can reach is found by connecting.
std::vector<std::string> interface_addresses();

// Asks the resolver, which may block. Throws if the name is unknown.
std::vector<std::string> resolve_host(const std::string& name);

Endpoint local_endpoint(int socket);
Endpoint remote_endpoint(int socket);

// Both give a non-blocking socket. An empty address listens on all of IPv4 and IPv6.
Descriptor listen_tcp(const std::string& address, PortRange ports);
Descriptor begin_connect(const Endpoint& endpoint);

}  // namespace ringrun::detail::control
