// Under other launchers, rank 0 starts the coordinator and publishes its ticket in a store.
#pragma once

#include <functional>

#include "runtime/bootstrap/launch_info.hpp"

namespace ringrun::detail::control {

// Hexadecimal digits that are equal for processes that share a loopback interface.
std::string network_identity();

// Runs on rank 0, and returns the port on which the coordinator listens at `address`.
using StartCoordinator =
    std::function<std::uint16_t(const JobKey& key, const std::string& address)>;

// All ranks call it.
Ticket agree_on_ticket(LaunchInfo& launch, const StartCoordinator& start_coordinator);

}  // namespace ringrun::detail::control
