// Data representations: how the numbers of a file are stored.
#pragma once

#include <functional>

#include "bindings/mpi/datatypes/datatype.hpp"

namespace ringrun::detail::mpi::io {

// It lasts as long as the process.
struct Representation {
  enum class Form { native, external32, registered };
  // A program's function with its state. An empty one leaves the bytes as they are.
  using Conversion = std::function<int(void* buffer, MPI_Datatype datatype, MPI_Count items,
                                       void* file_bytes, MPI_Offset first_item)>;

  std::string name;
  Form form = Form::registered;
  Conversion read;
  Conversion write;
  MPI_Datarep_extent_function* extent = nullptr;
  void* state = nullptr;

  // Of one item of a predefined type.
  MPI_Count item_bytes(MPI_Datatype basic) const;
  // The type as it lies in a file.
  Ref<Datatype> layout_of(Datatype& type) const;
};

// Fails for a name that nobody has registered.
const Representation& representation_named(std::string_view name);

}  // namespace ringrun::detail::mpi::io
