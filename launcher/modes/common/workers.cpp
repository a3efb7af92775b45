#include "launcher/modes/common/workers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/net/interfaces.hpp"
#include "base/net/network_choice.hpp"
#include "base/net/socket.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kPasswordLetters = 20;
constexpr std::size_t kMostAddresses = 32;

std::vector<std::string> own_addresses(int family, const std::string& network) {
  std::vector<std::string> addresses;
  if (network.empty()) {
    for (const Interface& interface : network_interfaces())
      addresses.insert(addresses.end(), interface.addresses.begin(), interface.addresses.end());
  } else {
    addresses = addresses_on(network);
  }
  std::erase_if(addresses, [family](const std::string& address) {
    const int its_family = address.find(':') == std::string::npos ? AF_INET : AF_INET6;
    return family != AF_UNSPEC && family != its_family;
  });
  addresses.resize(std::min(addresses.size(), kMostAddresses));
  return addresses;
}

std::string loopback_of(int family) {
  if (family == AF_UNSPEC) return loopback_address();
  return family == AF_INET ? "127.0.0.1" : "::1";
}

// Moves the addresses that `name` resolves to to the front, and returns their number.
std::ptrdiff_t prefer_named(std::vector<std::string>& addresses, const std::string& name) {
  if (addresses.size() <= 1) return 0;
  // Only the launcher has to know the name, so a failure here is no error.
  const std::vector<Address> named = try_resolve(name).addresses;
  const auto is_named = [&named](const std::string& address) {
    return std::any_of(named.begin(), named.end(), [&](auto& at) { return at.host() == address; });
  };
  return std::stable_partition(addresses.begin(), addresses.end(), is_named) - addresses.begin();
}

}  // namespace

WorkerGroup::WorkerGroup(const Options& options, const WorkerServers& servers)
    : session_(Session::join(options, journal_, *this)) {
  Contact own{.password = "none"};
  try {
    if (rank() >= servers.first_rank) own = listen(servers, options.interface);
  } catch (const Error& error) {
    throw session_->report(error);
  }
  for (const std::string& text : all_gather(own.to_text())) {
    contacts_.push_back(Contact::from_text(text));
  }
  server_thread_ = std::thread([this] {
    try {
      if (server_) server_->run(stop_);
    } catch (const Error& error) {
      session_->report(error);
    }
  });
}

WorkerGroup::~WorkerGroup() {
  stop_.raise();
  server_thread_.join();
}

Contact WorkerGroup::listen(const WorkerServers& servers, const std::string& network) {
  bool one_host = true;
  for (int peer = 0; peer < size(); ++peer) one_host = one_host && host_name(peer) == host_name(0);
  const tcpbench::ServerOptions options{.bind_host = one_host ? loopback_of(servers.family) : "",
                                        .family = servers.family,
                                        .first_port = servers.ports.first,
                                        .last_port = servers.ports.last,
                                        .password = tcpbench::random_letters(kPasswordLetters)};
  return {server_.emplace(options, observer_).port(), options.password,
          one_host ? std::vector{options.bind_host} : own_addresses(servers.family, network)};
}

PeerRoute WorkerGroup::route_to(int peer) const {
  Contact contact = contacts_.at(peer);
  const std::ptrdiff_t named = prefer_named(contact.addresses, host_name(peer));
  const std::string address = find_server(contact, stop_);
  const auto first = contact.addresses.begin();
  const bool bypassed = named > 0 && std::find(first, first + named, address) == first + named;
  log_verbose(fmt::format("reached {} at {}", host_name(peer), address));
  return {{.host = address, .port = contact.port, .password = contact.password},
          bypassed ? *first : ""};
}

}  // namespace ringrun::detail
