#pragma once

#include <sys/socket.h>

#include <string>

#include "base/descriptor.hpp"
#include "runtime/options.hpp"

namespace ringrun::detail::store {

struct Listener {
  Descriptor socket;
  std::string host;     // as it was given
  std::string address;  // numeric
  std::string url;
};

// `place` is "HOST:PORT" or "[IPV6]:PORT"; a bare port means loopback, and port 0 a free one of
// `ports`.
Listener listen_on(const std::string& place, PortRange ports = {});

// An IPv4 address is given as such even if an IPv6 socket carries it.
std::string numeric_address(const sockaddr* address);

}  // namespace ringrun::detail::store
