// Collectives that run as messages: those among neighbors, and those between two groups.
#pragma once

#include <optional>
#include <vector>

#include "bindings/mpi/collectives/engine_call.hpp"

namespace ringrun::detail::mpi {

// Messages that are all under way at once. Those between two ranks match in order.
struct Round {
  struct Transfer {
    Buffer buffer;
    int peer;  // a rank of the native communicator, which may be this one
  };

  std::vector<Transfer> sends;
  std::vector<Transfer> receives;
};

struct MessagePlan {
  Collective collective;
  std::vector<Round> rounds;
  // Within the local group. It comes before the rounds, and so begins in the program's call and
  // keeps its place among that group's collectives.
  std::optional<EvenCall> reduction;
  PackStaging held;  // scratch, and what the operator needs
};

void run_plan(Comm& comm, const CallForm& form, MessagePlan plan);

// The same for a blocking call of one round. It allocates nothing.
void run_round(Comm& comm, Collective collective, const Round& round);

}  // namespace ringrun::detail::mpi
