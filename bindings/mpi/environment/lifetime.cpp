#include "bindings/mpi/environment/lifetime.hpp"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "bindings/mpi/core/entry.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/processes/parents.hpp"
#include "bindings/mpi/requests/detached.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi {
namespace {

std::mutex lifetime_mutex;
int runtime_users = 0;
std::thread::id first_users_thread;
bool has_world_ended = false;
bool has_exit_handler = false;

void leave_job() {
  run_finalize_hooks();
  const ringrun_status status = ringrun_finalize(environment.runtime);
  environment.runtime = nullptr;
  ++environment.runtime_number;
  forget_detached();
  check(status);
}

// A process that fails must not wait for the others, and a forked child is no rank.
void leave_job_at_exit(int exit_status, void* /*unused*/) {
  has_exit_handler = false;  // a later handler or destructor may still end a session
  if (exit_status != 0 || environment.runtime == nullptr || runtime_users > 0 ||
      environment.runtime->is_forked_copy())
    return;
  guard("MPI_Session_finalize", MPI_ERRORS_ARE_FATAL, leave_job);
}

// The engine can begin to take its lock only while no other thread may be inside it.
int grant_thread_level(int wanted) {
  const bool is_only_caller =
      runtime_users == 0 || (environment.thread_level <= MPI_THREAD_FUNNELED &&
                             first_users_thread == std::this_thread::get_id());
  const int granted =
      is_only_caller
          ? wanted
          : std::min(wanted, std::max<int>(environment.thread_level, MPI_THREAD_SERIALIZED));
  if (granted <= environment.thread_level) return granted;
  environment.thread_level = granted;
  if (granted == MPI_THREAD_MULTIPLE) {
    environment.runtime->loop().allow_threads();
    environment.runtime->journal().allow_threads();
  }
  return granted;
}

void join_job() {
  check(ringrun_init(0, &environment.runtime));
  environment.runtime->journal().use_mpi_names();
  environment.thread_level = MPI_THREAD_SINGLE;
  environment.universe_size = find_universe_size();
  if (const char* number = std::getenv("RINGRUN_APPNUM"))
    environment.program_number = std::atoi(number);
  environment_hints() = describe_environment(0, nullptr);
  meet_parents();
}

}  // namespace

int acquire_runtime(int thread_level) {
  refuse_in_operator();
  const std::lock_guard lock(lifetime_mutex);
  if (environment.runtime == nullptr) join_job();
  if (runtime_users == 0) first_users_thread = std::this_thread::get_id();
  const int granted = grant_thread_level(thread_level);
  ++runtime_users;
  return granted;
}

void release_runtime(RuntimeUser user) {
  std::unique_lock lock(lifetime_mutex);
  if (user == RuntimeUser::world) has_world_ended = true;
  // Only here may no further call make progress. Another user's sends need not be received yet,
  // and leaving the job makes progress until all ranks leave.
  if (runtime_users == 1 && !has_world_ended) {
    lock.unlock();
    finish_detached_sends();
    lock.lock();
  }
  if (--runtime_users > 0) return;
  if (has_world_ended) return leave_job();
  if (!std::exchange(has_exit_handler, true)) ::on_exit(leave_job_at_exit, nullptr);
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
