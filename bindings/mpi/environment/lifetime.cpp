#include "bindings/mpi/environment/lifetime.hpp"

#include <cstdlib>
#include <mutex>

#include "bindings/mpi/core/entry.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/requests/detached.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi {
namespace {

std::mutex lifetime_mutex;
int runtime_users = 0;

ringrun_status leave_job() {
  run_finalize_hooks();
  return ringrun_finalize(std::exchange(environment.runtime, nullptr));
}

// A process that fails must not wait for the others.
void leave_job_at_exit(int exit_status, void* /*unused*/) {
  if (exit_status != 0 || environment.runtime == nullptr || runtime_users > 0) return;
  guard("exit after MPI_Session_finalize", MPI_ERRORS_ARE_FATAL, [] { check(leave_job()); });
}

void join_job() {
  check(ringrun_init(0, &environment.runtime));
  environment.runtime->journal().use_mpi_names();
  environment.thread_level = MPI_THREAD_SINGLE;
  environment.universe_size = environment.runtime->session().size();
  if (const char* number = std::getenv("RINGRUN_APPNUM"))
    environment.program_number = std::atoi(number);
  environment_hints() = describe_environment(0, nullptr);
}

}  // namespace

void acquire_runtime(int thread_level) {
  const std::lock_guard lock(lifetime_mutex);
  if (environment.runtime == nullptr) join_job();
  if (thread_level > environment.thread_level) environment.thread_level = thread_level;
  if (thread_level == MPI_THREAD_MULTIPLE) environment.runtime->loop().allow_threads();
  ++runtime_users;
}

void release_runtime() {
  finish_detached_sends();
  const std::lock_guard lock(lifetime_mutex);
  if (--runtime_users > 0) return;
  if (environment.phase == Phase::finalized) return check(leave_job());
  [[maybe_unused]] static const int registered = ::on_exit(leave_job_at_exit, nullptr);
}

std::string_view name_of_thread_level(int level) {
  switch (level) {
    case MPI_THREAD_SINGLE: return "MPI_THREAD_SINGLE";
    case MPI_THREAD_FUNNELED: return "MPI_THREAD_FUNNELED";
    case MPI_THREAD_SERIALIZED: return "MPI_THREAD_SERIALIZED";
    case MPI_THREAD_MULTIPLE: return "MPI_THREAD_MULTIPLE";
    default: return {};
  }
}

}  // namespace ringrun::detail::mpi
