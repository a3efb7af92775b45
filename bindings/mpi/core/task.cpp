#include "bindings/mpi/core/task.hpp"

#include "bindings/mpi/core/environment.hpp"
#include "collectives/call_name.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi {
namespace {

thread_local bool is_resuming_task = false;

}  // namespace

bool is_in_task() { return is_resuming_task; }

void Task::await_suspend(Handle caller) noexcept {
  handle_.promise().caller = caller;
  handle_.promise().run = caller.promise().run;
  caller.promise().run->innermost_ = handle_;
}

TaskRun::TaskRun(Task task)
    : task_(std::move(task)), innermost_(task_.handle_), call_name_(CallName::current()) {
  innermost_.promise().run = this;
}

ringrun_request* TaskRun::start() { return &begin(*running_runtime()); }

// Tasks never resume each other, so the stack stays shallow however many end in a row.
bool TaskRun::resume() {
  while (awaited_ == nullptr || awaited_->is_ready()) {
    const CallName name(call_name_);
    note_movement();
    awaited_ = nullptr;
    const Task::Handle resumed = innermost_;
    const bool was_resuming = std::exchange(is_resuming_task, true);
    resumed.resume();  // never throws: the task keeps its error
    is_resuming_task = was_resuming;
    if (!resumed.done()) continue;
    innermost_ = resumed.promise().caller;
    if (!innermost_) return false;
  }
  return true;
}

void run_task(Task task) {
  TaskRun run(std::move(task));
  check(ringrun_wait(run.start(), nullptr));
  run.rethrow();
}

bool Completion::is_ready() { return request_->is_done(); }

Wait Completion::describe() const {
  return detail::describe_wait(*request_, request_->runtime->journal());
}

ringrun_envelope Completion::await_resume() const {
  ringrun_envelope envelope{};
  check(ringrun_wait(request_, &envelope));
  return envelope;
}

void wake_waiters() { running_runtime()->wake_waiters(); }

}  // namespace ringrun::detail::mpi
