// The state of this process between MPI_Init and MPI_Finalize.
#pragma once

#include <atomic>
#include <thread>

#include "bindings/mpi/entry.hpp"
#include "runtime/private_api.h"

namespace ringrun::detail::mpi {

enum class Phase { before_init, running, finalized };

struct Environment {
  std::atomic<Phase> phase = Phase::before_init;  // any thread may ask at any time
  ringrun_runtime* runtime = nullptr;
  int thread_level = MPI_THREAD_SINGLE;
  std::thread::id main_thread;
  std::atomic<int> running_operators = 0;  // calls of users' functions, on all threads
};

extern Environment environment;

// Fails outside MPI_Init and MPI_Finalize.
ringrun_runtime* running_runtime();

// Whether this thread is in a user's operator that a collective has called. Relaxed is enough,
// since only this thread's own increments matter.
inline bool is_in_operator() {
  return environment.running_operators.load(std::memory_order_relaxed) != 0 &&
         ringrun_private_is_in_operator(environment.runtime) != 0;
}

// The C API refuses to communicate in an operator. Calls that change state before they reach the
// C API use this to fail first.
inline void refuse_in_operator() {
  if (is_in_operator()) [[unlikely]] {
    fail(MPI_ERR_OTHER, "an operator's function may make only local calls");
  }
}

}  // namespace ringrun::detail::mpi
