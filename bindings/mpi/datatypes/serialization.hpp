// A datatype's bounds, layout and `basic` as bytes, for the rank that holds the data it describes.
#pragma once

#include <span>
#include <vector>

#include "bindings/mpi/datatypes/datatype.hpp"

namespace ringrun::detail::mpi {

// Its length grows with the type's description: about 15 bytes for a vector.
std::vector<std::byte> serialize(const Datatype& type);

// A committed type for the library's own use. A mixture of basic types has the signature of bytes.
// The true bounds are computed from the layout, so they hold whatever the input was.
// Fails with MPI_ERR_TYPE, or MPI_ERR_COUNT for a size or an offset that overflows.
Ref<Datatype> deserialize(std::span<const std::byte> bytes);

}  // namespace ringrun::detail::mpi
