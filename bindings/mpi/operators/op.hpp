// Turns a datatype and an operator into the C API's terms.
#pragma once

#include "bindings/mpi/datatypes/staging.hpp"

namespace ringrun::detail::mpi {

// By operator_slot().
extern const std::array<ringrun_op, kPredefinedOpSlots> native_operators;

struct Reduction {
  ringrun_type type;
  ringrun_op op;
  std::size_t per_element;  // the C API's elements in one of the datatype's
  MpiType mpi_type{};
};

inline bool is_predefined_operator(MPI_Op op) { return operator_bit(op) > 1; }

// What a predefined operator would reduce in the type, or null if the type is empty.
const Datatype* operand_type(MPI_Op op, const Datatype& type);

// For what the C API has no kernel for.
Reduction predefined_reduction(MPI_Op op, const Datatype& type);
Reduction user_reduction(MPI_Op op, MPI_Datatype handle, PackStaging& staging);

inline Reduction reduction_of(MPI_Op op, MPI_Datatype handle, PackStaging& staging) {
  const Datatype& type = type_of(handle);
  if ((type.native.operators & operator_bit(op)) != 0) [[likely]] {
    return {type.native.type, native_operators[operator_slot(op)], type.native.count,
            type.native.mpi_type};
  }
  return is_predefined_operator(op) ? predefined_reduction(op, type)
                                    : user_reduction(op, handle, staging);
}

}  // namespace ringrun::detail::mpi
