// MPI's portable representation: big-endian numbers of fixed sizes, with no padding.
#pragma once

#include <functional>

#include "bindings/mpi/datatypes/cursor.hpp"

namespace ringrun::detail::mpi {

// Of one element.
inline MPI_Count external32_size(const Datatype& type) { return type.external32_bytes; }

// These move all the buffer's elements. `external` is host memory. A long or a wide character that
// is too large for its portable size fails with MPI_ERR_CONVERSION.
void pack_external32(const Buffer& from, std::byte* external);
void unpack_external32(const std::byte* external, const Buffer& to);

// The type as laid out in a file of another representation, made of bytes. Displacements that were
// given in elements scale with those, and ones in bytes stay. `size_of` gets pairs whole.
Ref<Datatype> with_element_sizes(const Datatype& type,
                                 const std::function<MPI_Count(MPI_Datatype basic)>& size_of);

}  // namespace ringrun::detail::mpi
