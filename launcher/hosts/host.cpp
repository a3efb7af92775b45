#include "launcher/hosts/host.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>
#include <vector>

#include "base/text.hpp"

namespace ringrun::detail {
namespace {

std::string address_text(int family, const void* address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(family, address, text.data(), text.size());
  return text.data();
}

std::vector<std::string> interface_addresses() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(first, ::freeifaddrs);
  std::vector<std::string> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const sockaddr* any = entry->ifa_addr;
    if (any != nullptr && any->sa_family == AF_INET) {
      addresses.push_back(
          address_text(AF_INET, &reinterpret_cast<const sockaddr_in*>(any)->sin_addr));
    } else if (any != nullptr && any->sa_family == AF_INET6) {
      addresses.push_back(
          address_text(AF_INET6, &reinterpret_cast<const sockaddr_in6*>(any)->sin6_addr));
    }
  }
  return addresses;
}

bool is_own_address(const std::string& address) {
  static const std::vector<std::string> addresses = interface_addresses();
  return std::find(addresses.begin(), addresses.end(), address) != addresses.end();
}

bool names_this_machine(const std::string& name) {
  if (in_addr v4{}; ::inet_pton(AF_INET, name.c_str(), &v4) == 1) {
    return name.starts_with("127.") || is_own_address(name);
  }
  if (in6_addr v6{}; ::inet_pton(AF_INET6, name.c_str(), &v6) == 1) {
    return IN6_IS_ADDR_LOOPBACK(&v6) || is_own_address(address_text(AF_INET6, &v6));
  }
  const auto is = [&name](const std::string& other) {
    return ::strcasecmp(name.c_str(), other.c_str()) == 0;
  };
  const std::string own = this_host_name();
  return is("localhost") || is("localhost.localdomain") || is(own) ||
         is(own.substr(0, own.find('.')));
}

}  // namespace

StartMethod start_method(const Host& host) {
  if (host.in_slurm_allocation) return StartMethod::slurm;
  if (host.daemon_port != 0) return StartMethod::standing_daemon;
  const bool asks_for_ssh = host.ssh_port != 0 || !host.user.empty();
  return !asks_for_ssh && names_this_machine(host.name) ? StartMethod::fork : StartMethod::ssh;
}

std::string JobHost::describe() const {
  return fmt::format("host {} ({})", host->name, format_ranks(ranks));
}

std::string this_host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  if (::gethostname(name.data(), name.size() - 1) != 0 || name[0] == '\0') return "localhost";
  return name.data();
}

}  // namespace ringrun::detail
