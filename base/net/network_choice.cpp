#include "base/net/network_choice.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <net/if.h>

#include <array>
#include <charconv>
#include <optional>

#include "base/error.hpp"
#include "base/net/socket.hpp"
#include "base/text.hpp"

namespace ringrun::detail {
namespace {

struct Subnet {
  int family = AF_INET;
  std::array<unsigned char, sizeof(in6_addr)> bytes{};
  unsigned prefix_bits = 0;

  // An address without a prefix length is a subnet of one.
  static std::optional<Subnet> parse(std::string_view text) {
    const std::size_t slash = text.find('/');
    const std::string address(text.substr(0, slash));
    Subnet subnet{.family = address.find(':') == std::string::npos ? AF_INET : AF_INET6};
    if (::inet_pton(subnet.family, address.c_str(), subnet.bytes.data()) != 1) return {};
    const unsigned most_bits = subnet.prefix_bits = subnet.family == AF_INET ? 32 : 128;
    if (slash == std::string_view::npos) return subnet;
    const char* const end = text.data() + text.size();
    const auto [rest, error] = std::from_chars(text.data() + slash + 1, end, subnet.prefix_bits);
    if (error != std::errc{} || rest != end || subnet.prefix_bits > most_bits) return {};
    return subnet;
  }

  bool holds(std::string_view address) const {
    const std::optional<Subnet> other = parse(address);
    if (!other || other->family != family) return false;
    for (unsigned bit = 0; bit < prefix_bits; ++bit) {
      if (((bytes[bit / 8] ^ other->bytes[bit / 8]) & 0x80 >> bit % 8) != 0) return false;
    }
    return true;
  }
};

}  // namespace

void check_network_name(std::string_view network, std::string_view what) {
  const bool is_name = !network.empty() && network.size() < IF_NAMESIZE &&
                       network.find_first_of("/:, \t\n") == std::string_view::npos;
  if (is_name || Subnet::parse(network)) return;
  throw Error(Fault::invalid_argument, fmt::format("{} cannot be {}", what, quote(network)),
              "give an interface, such as eth1, or a subnet, such as 10.1.0.0/16");
}

std::vector<std::string> addresses_on(std::string_view network,
                                      std::span<const Interface> interfaces) {
  const std::optional<Subnet> subnet = Subnet::parse(network);
  std::vector<std::string> found;
  std::string others;
  for (const Interface& interface : interfaces) {
    for (const std::string& address : interface.addresses) {
      if (subnet ? subnet->holds(address) : interface.name == network) found.push_back(address);
      others += fmt::format("{}{} ({})", others.empty() ? "" : ", ", interface.name, address);
    }
  }
  if (!found.empty()) return found;
  throw Error(Fault::invalid_argument, "this host has no address on " + quote(network),
              "give --interface a name or a subnet of " + others);
}

std::vector<std::string> addresses_on(std::string_view network) {
  if (network.empty()) return interface_addresses();
  std::vector<Interface> interfaces = network_interfaces();
  interfaces.push_back({.name = "lo", .addresses = {loopback_address()}});
  return addresses_on(network, interfaces);
}

}  // namespace ringrun::detail
