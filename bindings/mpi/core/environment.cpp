#include "bindings/mpi/core/environment.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

namespace ringrun::detail::mpi {
namespace {

std::mutex hook_mutex;
auto& finalize_hooks = *new std::vector<void (*)()>;

}  // namespace

Environment environment;

void at_finalize(void (*hook)()) {
  const std::lock_guard lock(hook_mutex);
  if (std::ranges::count(finalize_hooks, hook) == 0) finalize_hooks.push_back(hook);
}

void run_finalize_hooks() {
  for (std::unique_lock lock(hook_mutex); !finalize_hooks.empty(); lock.lock()) {
    const auto hook = finalize_hooks.back();
    finalize_hooks.pop_back();
    lock.unlock();
    hook();
  }
}

void fail_not_running() {
  fail(MPI_ERR_OTHER, environment.phase == Phase::before_init ? "called before MPI_Init"
                                                              : "called after MPI_Finalize");
}

}  // namespace ringrun::detail::mpi
