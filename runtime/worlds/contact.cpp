#include "runtime/worlds/contact.hpp"

#include <algorithm>

#include "base/net/network_choice.hpp"
#include "base/net/socket.hpp"
#include "base/text.hpp"
#include "runtime/bootstrap/ticket_exchange.hpp"

namespace ringrun::detail {
namespace {

constexpr std::string_view kPortNamePrefix = "ringrun:";
constexpr std::size_t kNetworkDigits = 16;

std::string own_network() { return control::network_identity().substr(0, kNetworkDigits); }

[[noreturn]] void refuse_contact() {
  throw Error(Fault::invalid_argument, "the port's name is damaged or cut short",
              "pass on all that MPI_Open_port gave");
}

}  // namespace

Contact Contact::here(const control::JobKey& key, std::uint16_t port, std::string_view interface) {
  Contact contact{own_network(), {key, addresses_on(interface), port}};
  while (contact.to_text().size() > kMostContactBytes) contact.ticket.addresses.pop_back();
  return contact;
}

control::DialSettings Contact::dial_settings(control::Role role,
                                             std::chrono::seconds host_timeout) const {
  return {
      .key = ticket.key,
      .self = {role, 0},
      .addresses = network == own_network() ? std::vector{loopback_address()} : ticket.addresses,
      .port = ticket.port,
      .timeout = host_timeout,
      .is_patient = true};
}

std::string Contact::to_text() const { return network + "," + ticket.to_text(); }

Contact Contact::from_text(std::string_view text) {
  if (text.size() > kMostContactBytes || text.find(',') != kNetworkDigits) refuse_contact();
  Contact contact{.network = std::string(text.substr(0, kNetworkDigits))};
  try {
    contact.ticket = control::Ticket::from_text(text.substr(kNetworkDigits + 1));
  } catch (const Error&) {
    refuse_contact();
  }
  const auto is_address = [](const std::string& address) {
    return address.find('\0') == std::string::npos && Address::parse(address);
  };
  if (contact.ticket.port == 0 || !std::ranges::all_of(contact.ticket.addresses, is_address)) {
    refuse_contact();
  }
  return contact;
}

std::string Contact::to_port_name() const { return std::string(kPortNamePrefix) + to_text(); }

Contact Contact::from_port_name(std::string_view name) {
  name = trim(name);
  if (!name.starts_with(kPortNamePrefix)) {
    throw Error(Fault::invalid_argument, "the port's name does not start with 'ringrun:'",
                "use a name that ringrun's MPI_Open_port gave");
  }
  return from_text(name.substr(kPortNamePrefix.size()));
}

}  // namespace ringrun::detail
