#pragma once

#include <string>
#include <vector>

namespace ringrun::detail::tcpbench {

struct Interface {
  std::string name;
  int mtu_bytes = 0;
  double bits_per_second = 0;          // 0 where the driver does not say
  std::vector<std::string> addresses;  // numeric, without IPv6 link-local ones
};

// Those of this host that are up and have an address, the fastest first. Loopback is left out.
std::vector<Interface> network_interfaces();

}  // namespace ringrun::detail::tcpbench
