// This host's name, network interfaces and addresses. All addresses are numeric text.
#pragma once

#include <string>
#include <vector>

namespace ringrun::detail {

std::string this_host_name();  // "localhost" if it has none

struct Interface {
  std::string name;
  int mtu_bytes = 0;
  double bits_per_second = 0;          // 0 where the driver does not say
  std::vector<std::string> addresses;  // without IPv6 link-local ones
};

// Those that are up and have an address, the fastest first. Loopback is left out.
std::vector<Interface> network_interfaces();

// The addresses to offer to other hosts, IPv4 first: those of running interfaces, less loopback and
// IPv6 link-local ones. Which of them another host can reach is found by connecting.
std::vector<std::string> interface_addresses();

// The name of the interface that has this address, if it is down or has no carrier, and else "".
std::string interface_without_carrier(const std::string& address);

// True for a loopback address, and for one that any interface had at the first call.
bool is_own_address(const std::string& address);

}  // namespace ringrun::detail
