#include "tcpbench/net/interfaces.hpp"

#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tcpbench/net/address.hpp"

namespace ringrun::detail::tcpbench {
namespace {

int interface_number(const std::string& interface, const char* file) {
  try {
    return std::max(0, std::atoi(read_file("/sys/class/net/" + interface + file, kMiB).c_str()));
  } catch (const Error&) {
    return 0;  // virtual devices have no speed
  }
}

bool is_usable(const ifaddrs& entry) {
  if (entry.ifa_addr == nullptr || (entry.ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) {
    return false;
  }
  const auto* as_ipv6 = reinterpret_cast<const sockaddr_in6*>(entry.ifa_addr);
  return entry.ifa_addr->sa_family == AF_INET ||
         (entry.ifa_addr->sa_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&as_ipv6->sin6_addr));
}

}  // namespace

std::vector<Interface> network_interfaces() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) throw_system_error("list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  std::vector<Interface> interfaces;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (!is_usable(*entry)) continue;
    const std::string name(split(entry->ifa_name, ':')[0]);  // "eth0:1" labels an address of eth0
    auto known = std::find_if(interfaces.begin(), interfaces.end(),
                              [&name](const Interface& other) { return other.name == name; });
    if (known == interfaces.end()) {
      known = interfaces.insert(
          known, {name, interface_number(name, "/mtu"), interface_number(name, "/speed") * 1e6});
    }
    known->addresses.push_back(Address(entry->ifa_addr).host());
  }
  std::stable_sort(interfaces.begin(), interfaces.end(), [](const auto& left, const auto& right) {
    return left.bits_per_second > right.bits_per_second;
  });
  return interfaces;
}

}  // namespace ringrun::detail::tcpbench
