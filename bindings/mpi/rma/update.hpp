// What an accumulate does to each element, and its name in a frame.
#pragma once

#include <cstdint>

#include "bindings/mpi/operators/accumulate.hpp"

namespace ringrun::detail::mpi::rma {

struct Update {
  Accumulator apply = nullptr;  // null if it only fetches
  std::size_t element_bytes = 1;
};

// Fails if the operator is not defined for that predefined type.
Update update_of(MPI_Op op, const Datatype& basic);

std::uint16_t name_update(MPI_Op op, const Datatype& basic);
Update update_named(std::uint16_t name);

}  // namespace ringrun::detail::mpi::rma
