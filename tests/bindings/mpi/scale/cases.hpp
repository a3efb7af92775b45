// The cases of mpi_scale. They print counts, which test_mpi_scale.py judges.
#pragma once

#include <string>
#include <string_view>

#include "../expect.hpp"

// Adds a case to those that main() can run.
struct Case {
  Case(std::string_view name, void (*run)(const std::string& argument));
};

// Collective: blocks of this size between all pairs.
void all_to_all(int block_bytes, MPI_Comm comm = world);
