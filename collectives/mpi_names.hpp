// MPI's names for the engine's collectives, operators and types.
#pragma once

#include <string>
#include <string_view>

#include "collectives/call_log.hpp"

namespace ringrun::detail {

// The predefined datatype of that name, or MpiType::unknown if no reduction takes it.
MpiType find_mpi_type(std::string_view name) noexcept;
// The datatype that a call is said to have if its caller gave none.
MpiType mpi_type_of(DataType type) noexcept;
std::string_view name_of(MpiType type) noexcept;  // empty if it is unknown

// "MPI_Allgatherv" or "all_gather_v".
std::string name_collective(Collective collective, bool uneven, bool uses_mpi_names);
// "MPI_SUM" for "sum". The name of an operator that is not built in stays as it is.
std::string_view mpi_operator_name(std::string_view name) noexcept;

// Joins the function that a thread is in to what it waits for.
std::string name_wait(std::string_view function, const std::string& awaited);

}  // namespace ringrun::detail
