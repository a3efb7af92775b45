// For calling the implementations themselves, whose failures are exceptions.
#pragma once

#include "bindings/mpi/datatypes/api.hpp"
#include "bindings/mpi/datatypes/datatype.hpp"
#include "tests/support/catch.hpp"

// The error class with which the statement fails, or MPI_SUCCESS.
#define ERROR_OF(...) ringrun::detail::mpi::error_of([&] { __VA_ARGS__; })

namespace ringrun::detail::mpi {

template <typename Call>
int error_of(Call call) {
  try {
    call();
    return MPI_SUCCESS;
  } catch (const MpiError& error) {
    return error.error_code();
  }
}

class OwnedType {
 public:
  // Calls a constructor of the C interface, and commits the result.
  template <typename Constructor, typename... Arguments>
  explicit OwnedType(Constructor constructor, Arguments... arguments) {
    constructor(arguments..., &handle_);
    MPI_Type_commit(&handle_);
  }
  OwnedType(OwnedType&& other) noexcept
      : handle_(std::exchange(other.handle_, MPI_DATATYPE_NULL)) {}
  OwnedType& operator=(OwnedType other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~OwnedType() {
    if (handle_ != MPI_DATATYPE_NULL) MPI_Type_free(&handle_);
  }

  MPI_Datatype handle() const { return handle_; }
  Datatype& operator*() const { return type_of(handle_); }
  Datatype* operator->() const { return &type_of(handle_); }

 private:
  MPI_Datatype handle_ = MPI_DATATYPE_NULL;
};

// With one element in each field.
inline OwnedType struct_of(const std::vector<MPI_Aint>& offsets,
                           const std::vector<MPI_Datatype>& types) {
  const std::vector<int> lengths(types.size(), 1);
  return OwnedType(MPI_Type_create_struct, int(types.size()), lengths.data(), offsets.data(),
                   types.data());
}

}  // namespace ringrun::detail::mpi
