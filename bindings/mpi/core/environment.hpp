// The state of MPI in this process.
#pragma once

#include <atomic>
#include <thread>

#include "bindings/mpi/core/failure.hpp"
#include "runtime/private_api.h"

namespace ringrun::detail::mpi {

// Of MPI_COMM_WORLD. Sessions come and go beside it.
enum class Phase { before_init, running, finalized };

struct Environment {
  std::atomic<Phase> phase = Phase::before_init;  // any thread may ask at any time
  ringrun_runtime* runtime = nullptr;
  int runtime_number = 0;  // rises when a runtime ends, since a later session starts another
  int thread_level = MPI_THREAD_SINGLE;  // the highest that the world or a session has asked for
  int program_number = 0;                // among the job's programs
  int universe_size = 1;
  std::atomic<MPI_Comm> parent = MPI_COMM_NULL;  // until it is freed
  std::thread::id main_thread;
  std::atomic<int> running_operators = 0;  // calls of users' functions, on all threads
};

extern Environment environment;

// `hook` runs once before the runtime ends, after those that were added later. It may communicate.
void at_finalize(void (*hook)());
void run_finalize_hooks();

[[noreturn]] void fail_not_running();

// Fails unless MPI_Init or a session has started it.
inline ringrun_runtime* running_runtime() {
  if (environment.runtime == nullptr) [[unlikely]] {
    fail_not_running();
  }
  return environment.runtime;
}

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
