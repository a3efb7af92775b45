// Predefined types that have no name. Each is made on first use, and lasts.
#pragma once

#include "bindings/mpi/datatypes/datatype.hpp"

namespace ringrun::detail::mpi {

// The pair for MPI_MINLOC and MPI_MAXLOC, which may be a named one. Null if there is none.
Datatype* value_index_type(Datatype& value, Datatype& index);

}  // namespace ringrun::detail::mpi
