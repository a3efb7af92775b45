// The hints that an info object holds.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bindings/mpi/core/failure.hpp"

namespace ringrun::detail::mpi {

struct Hints {
  struct Hint {
    std::string key;
    std::string value;
  };
  std::vector<Hint> in_order;

  // Null if there is no such hint.
  const std::string* find(std::string_view key) const;
  void set(std::string_view key, std::string_view value);
  // Takes from `given` the values of the keys that it has already, which are the hints in use.
  void update_known(const Hints& given);
};

// `info` may be MPI_INFO_NULL.
const Hints& hints_of(MPI_Info info);
void publish_info(Hints hints, MPI_Info& result);

// What the hint mpi_minimum_memory_alignment asks for, or 1.
std::size_t alignment_bytes_in(const Hints& hints);

// Those of MPI_INFO_ENV, which initialization fills in.
Hints& environment_hints();

}  // namespace ringrun::detail::mpi
