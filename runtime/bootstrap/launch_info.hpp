// Finds out who started this process, which rank it is, and where its coordinator listens.
#pragma once

#include <memory>
#include <string>

#include "runtime/bootstrap/pmi_client.hpp"
#include "runtime/bootstrap/ticket.hpp"

namespace ringrun::detail::control {

struct LaunchInfo {
  int rank = 0;
  int size = 1;
  std::optional<RankTicket> ticket;  // from ringrun's daemon; else rank 0 is the coordinator
  KeyValueStore* store = nullptr;    // where rank 0 then publishes its Ticket
  std::unique_ptr<PmiClient> pmi;    // the store, if the launcher serves PMI
  int world_number = 0;              // not 0 if a rank of the job spawned this one

  bool alone() const { return !ticket && size == 1; }
};

// Throws if a launcher started several copies and gave them no way to find each other.
LaunchInfo find_launch_info(const StoreBootstrap* bootstrap);

// The name that verdicts use. Under Slurm it is the node's, which may differ from the kernel's.
std::string own_host_name();

}  // namespace ringrun::detail::control
