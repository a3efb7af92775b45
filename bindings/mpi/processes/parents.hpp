#pragma once

namespace ringrun::detail::mpi {

// For a process that has just joined its job. If it was spawned, this connects it to its parents.
void meet_parents();

// MPI_UNIVERSE_SIZE.
int find_universe_size();

}  // namespace ringrun::detail::mpi
