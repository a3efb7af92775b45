// An operator from MPI_Op_create.
#pragma once

#include <memory>
#include <mutex>

#include "bindings/mpi/datatypes/datatype.hpp"

namespace ringrun::detail::mpi {

// The program's function, in one of its three forms.
struct UserFunction {
  MPI_User_function* narrow = nullptr;
  MPI_User_function_c* wide = nullptr;
  MPIX_User_function_x* with_state = nullptr;
  CallbackState state;

  // On `count` elements in their own layout.
  void operator()(const void* left, void* right, MPI_Count count, MPI_Datatype type) const;
};

class BoundOp;

struct UserOp : Object<Kind::op> {
  std::shared_ptr<const UserFunction> function;  // shared with the operations under way
  bool commutative = false;
  std::mutex mutex;
  std::shared_ptr<const BoundOp> latest;  // an operator is nearly always used with one type
};

}  // namespace ringrun::detail::mpi
