// A network as a user names it: by an interface, "eth1", or by a subnet, "10.1.0.0/16".
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/net/interfaces.hpp"

namespace ringrun::detail {

// Throws Fault::invalid_argument, naming `what`, unless `network` has one of those two forms.
void check_network_name(std::string_view network, std::string_view what);

// The addresses of `interfaces` that are on it. Throws, with those that there are, if none is.
std::vector<std::string> addresses_on(std::string_view network,
                                      std::span<const Interface> interfaces);
// Of this host. With no network named, all that interface_addresses() gives.
std::vector<std::string> addresses_on(std::string_view network);

}  // namespace ringrun::detail
