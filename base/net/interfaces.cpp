#include "base/net/interfaces.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>
#include <memory>

#include "base/error.hpp"
#include "base/net/address.hpp"

namespace ringrun::detail {
namespace {

struct AssignedAddress {
  std::string interface;
  unsigned flags;  // the interface's
  Address address;
};

// Gives nothing, and leaves the reason in errno, if the system does not say.
std::optional<std::vector<AssignedAddress>> try_list_addresses() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  std::vector<AssignedAddress> assigned;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const int family = entry->ifa_addr != nullptr ? entry->ifa_addr->sa_family : AF_UNSPEC;
    if (family != AF_INET && family != AF_INET6) continue;
    const std::string label = entry->ifa_name;  // "eth0:1" labels an address of eth0
    assigned.push_back(
        {label.substr(0, label.find(':')), entry->ifa_flags, Address(entry->ifa_addr)});
  }
  return assigned;
}

std::vector<AssignedAddress> list_addresses() {
  std::optional<std::vector<AssignedAddress>> assigned = try_list_addresses();
  if (!assigned) throw_system_error("list the network interfaces");
  return std::move(*assigned);
}

int interface_number(const std::string& interface, const char* file) {
  int number = 0;  // virtual devices have no speed
  std::ifstream("/sys/class/net/" + interface + file) >> number;
  return std::max(number, 0);
}

}  // namespace

std::string this_host_name() {
  std::array<char, HOST_NAME_MAX + 2> name{};
  if (::gethostname(name.data(), name.size() - 1) != 0 || name[0] == '\0') return "localhost";
  return name.data();
}

std::vector<Interface> network_interfaces() {
  std::vector<Interface> interfaces;
  for (const auto& [name, flags, address] : list_addresses()) {
    if ((flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP || address.is_link_local()) continue;
    auto known = std::ranges::find(interfaces, name, &Interface::name);
    if (known == interfaces.end()) {
      known = interfaces.insert(
          known, {name, interface_number(name, "/mtu"), interface_number(name, "/speed") * 1e6});
    }
    known->addresses.push_back(address.host());
  }
  std::ranges::stable_sort(interfaces, std::greater(), &Interface::bits_per_second);
  return interfaces;
}

std::vector<std::string> interface_addresses() {
  std::vector<AssignedAddress> assigned = list_addresses();
  std::stable_partition(assigned.begin(), assigned.end(),
                        [](const auto& one) { return one.address.family() == AF_INET; });
  std::vector<std::string> hosts;
  for (const auto& [name, flags, address] : assigned) {
    const std::string host = address.host();
    if ((flags & IFF_RUNNING) == 0 || is_loopback(host) || address.is_link_local()) continue;
    if (std::ranges::count(hosts, host) == 0) hosts.push_back(host);
  }
  return hosts;
}

std::string interface_without_carrier(const std::string& address) {
  for (const auto& one : try_list_addresses().value_or(std::vector<AssignedAddress>())) {
    if (one.address.host() == address && (one.flags & IFF_RUNNING) == 0) return one.interface;
  }
  return "";
}

bool is_own_address(const std::string& address) {
  // Never destroyed, since exit handlers may call the libraries.
  static const auto* const assigned =
      new auto(try_list_addresses().value_or(std::vector<AssignedAddress>()));
  const auto matches = [&](const auto& one) { return one.address.host_without_zone() == address; };
  return is_loopback(address) || std::ranges::any_of(*assigned, matches);
}

}  // namespace ringrun::detail
