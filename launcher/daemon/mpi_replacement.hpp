// --replace-mpi. bindings/mpi_layers/selector is the part that runs in the ranks.
#pragma once

#include "base/descriptor.hpp"
#include "launcher/hosts/host.hpp"

namespace ringrun::detail {

class MpiReplacement {
 public:
  // Sets the variables that make a rank, and all that it starts, load ringrun's MPI library.
  void enable(Environment& environment);

 private:
  Descriptor selector_;  // ranks load it through /proc if LD_AUDIT cannot hold its path
};

}  // namespace ringrun::detail
