// Carries out a constructor's call, from its recorded arguments.
#pragma once

#include <span>

#include "bindings/mpi/datatypes/datatype.hpp"

namespace ringrun::detail::mpi {

// The type keeps the recipe.
Ref<Datatype> construct(Recipe recipe);

Ref<Datatype> construct_subarray(std::span<const MPI_Count> arguments, Datatype& element);
Ref<Datatype> construct_darray(std::span<const MPI_Count> arguments, Datatype& element);

}  // namespace ringrun::detail::mpi
