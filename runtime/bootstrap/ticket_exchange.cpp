#include "runtime/bootstrap/ticket_exchange.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <fstream>

#include "base/net/interfaces.hpp"
#include "base/net/socket.hpp"
#include "base/text.hpp"

namespace ringrun::detail::control {

std::string network_identity() {
  std::string identity = this_host_name();
  struct stat network {};
  if (::stat("/proc/self/ns/net", &network) == 0) identity += std::to_string(network.st_ino);
  std::string boot_id = "?";  // if /proc is hidden, the host's name decides
  std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), boot_id, '\0');
  return to_hex(JobKey::derived_from(identity + boot_id).secret);
}

Ticket agree_on_ticket(LaunchInfo& launch, const StartCoordinator& start_coordinator) {
  constexpr std::size_t kMostTicketBytes = 640;  // it must fit a PMI request
  const std::string ticket_key = "ringrun-ticket";
  const auto network_key = [](int rank) { return fmt::format("ringrun-network-{}", rank); };
  // With PMI, a put becomes visible only after a barrier.
  const auto fence = [&launch] {
    if (launch.pmi) launch.pmi->barrier();
  };
  const std::string network = network_identity();

  if (launch.rank != 0) {
    launch.store->put(network_key(launch.rank), network);
    fence();
    fence();
    const std::string text = launch.store->get(ticket_key);
    if (text.starts_with("failed")) {
      throw Error(Fault::peer_failed, "rank 0 could not start the job's coordinator",
                  "see its error", 0);
    }
    return Ticket::from_text(text);
  }

  fence();
  bool one_host = true;
  for (int rank = 1; rank < launch.size && one_host; ++rank) {
    one_host = launch.store->get(network_key(rank)) == network;
  }
  Ticket ticket{.key = JobKey::random()};
  const std::string loopback = loopback_address();
  try {
    ticket.port = start_coordinator(ticket.key, one_host ? loopback : "");
    if (!one_host) ticket.addresses = interface_addresses();
  } catch (const Error&) {
    launch.store->put(ticket_key, "failed");
    fence();
    throw;
  }
  while (ticket.to_text().size() > kMostTicketBytes) ticket.addresses.pop_back();
  if (ticket.addresses.empty()) ticket.addresses = {loopback};
  launch.store->put(ticket_key, ticket.to_text());
  fence();
  ticket.addresses = {loopback};
  return ticket;
}

}  // namespace ringrun::detail::control
