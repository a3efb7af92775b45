// Finds out who started this process, which rank it is, and where its coordinator listens.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "runtime/control/rank/pmi_client.hpp"
#include "runtime/control/session.hpp"
#include "runtime/control/ticket.hpp"

namespace ringrun::detail::control {

struct Origin {
  int rank = 0;
  int size = 1;
  std::optional<Ticket> ticket;    // from ringrun's daemon; without it rank 0 coordinates
  KeyValueStore* store = nullptr;  // through which rank 0 then says where
  std::unique_ptr<PmiClient> pmi;  // the store, if the launcher serves PMI

  bool alone() const { return !ticket && size == 1; }
};

// Throws if a launcher started several copies and gave them no way to find each other.
Origin find_origin(const StoreBootstrap* bootstrap);

// All ranks call it. On rank 0 `start_coordinator` is given the key and an address to listen on,
// and returns the port.
Ticket agree_on_ticket(
    Origin& origin,
    const std::function<std::uint16_t(const JobKey&, const std::string&)>& start_coordinator);

std::string own_host_name();

}  // namespace ringrun::detail::control
