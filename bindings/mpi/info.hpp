#pragma once

#include <string>
#include <string_view>

#include "bindings/mpi/object.hpp"

namespace ringrun::detail::mpi {

// Null if there is no such hint. `info` may be MPI_INFO_NULL.
const std::string* hint_value(MPI_Info info, std::string_view key);

}  // namespace ringrun::detail::mpi
