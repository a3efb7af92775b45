// The state of this process between MPI_Init and MPI_Finalize.
#pragma once

#include <atomic>
#include <thread>

#include "bindings/mpi/entry.hpp"

namespace ringrun::detail::mpi {

enum class Phase { before_init, running, finalized };

struct Environment {
  std::atomic<Phase> phase = Phase::before_init;  // any thread may ask at any time
  ringrun_runtime* runtime = nullptr;
  int thread_level = MPI_THREAD_SINGLE;
  std::thread::id main_thread;
};

extern Environment environment;

// Fails outside MPI_Init and MPI_Finalize.
ringrun_runtime* running_runtime();

}  // namespace ringrun::detail::mpi
