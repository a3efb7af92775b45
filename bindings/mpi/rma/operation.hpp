// Any one-sided operation: its checks, and the choice of its way to the target.
#pragma once

#include "bindings/mpi/rma/protocol.hpp"
#include "bindings/mpi/rma/window.hpp"

namespace ringrun::detail::mpi::rma {

// The target's buffer, as the program describes it.
struct TargetBuffer {
  int rank;
  MPI_Aint displacement;
  MPI_Count count;
  MPI_Datatype datatype;
};

struct Operation {
  Verb verb;
  const Buffer* source = nullptr;
  const Buffer* result = nullptr;
  MPI_Op op = MPI_OP_NULL;
  const Buffer* expected = nullptr;  // of a compare-and-swap
};

// An operation is complete at the origin once `count` transfers of the channel have ended.
struct Pending {
  Channel* channel = nullptr;  // null if it is complete already
  std::uint64_t count = 0;
};

Pending begin_operation(Window& window, const Operation& operation, const TargetBuffer& buffer);

void publish_pending(Window& window, Pending pending, MPI_Request& handle);

}  // namespace ringrun::detail::mpi::rma
