// The predefined operators as plain functions, for one-sided calls.
#pragma once

#include "bindings/mpi/datatypes/datatype.hpp"

namespace ringrun::detail::mpi {

// Replaces each element of `inout` by (in op inout). Elements are packed, and need no alignment.
using Accumulator = void (*)(const std::byte* in, std::byte* inout, std::size_t count);

// For a predefined type, pairs included. MPI_REPLACE and MPI_NO_OP count too.
// Fails with MPI_ERR_OP if the operator is not predefined, or not defined for the type.
Accumulator accumulator_of(MPI_Op op, const Datatype& basic);

// "MPI_SUM". Fails if it is not predefined.
const char* operator_name(MPI_Op op);

}  // namespace ringrun::detail::mpi
