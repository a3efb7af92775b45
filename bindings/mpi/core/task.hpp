// Operations that are made of others, written as coroutines:
//
//   Task pass_on(Comm& comm, std::byte* data, std::size_t bytes) {
//     ringrun_request* request = nullptr;
//     check(ringrun_broadcast(comm.native, data, bytes, 0, &request));
//     co_await completion_of(request);
//     co_await another_task(comm);
//   }
//
// A task advances in any call that makes progress, on any thread, under the engine's lock. It may
// begin non-blocking calls of the C API, and must never block, test or probe. It may throw.
//
// A task keeps its parameters, but not what they refer to, and not a lambda's captures. GCC 12
// destroys some temporaries twice, so build none with braces inside a co_await expression.
#pragma once

#include <coroutine>
#include <exception>
#include <utility>

#include "bindings/mpi/core/failure.hpp"
#include "runtime/composite_operation.hpp"

namespace ringrun::detail::mpi {

class TaskRun;

// What a task waits for.
class Awaited {
 public:
  virtual bool is_ready() = 0;
  // For a verdict, if the wait stalls.
  virtual Wait describe() const = 0;

  bool await_ready() { return is_ready(); }
  template <typename Promise>
  void await_suspend(std::coroutine_handle<Promise> task) {
    task.promise().run->awaited_ = this;
  }

 protected:
  ~Awaited() = default;
};

class [[nodiscard]] Task {
 public:
  struct promise_type {
    TaskRun* run = nullptr;
    std::coroutine_handle<promise_type> caller;
    std::exception_ptr error;

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() noexcept {}
    void unhandled_exception() noexcept { error = std::current_exception(); }
  };
  using Handle = std::coroutine_handle<promise_type>;

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  bool await_ready() const noexcept { return false; }
  void await_suspend(Handle caller) noexcept;
  void await_resume() const {
    if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
  }

 private:
  friend class TaskRun;
  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

// Drives a task, and the tasks that it awaits. It stays in place until its request is done.
class TaskRun final : public CompositeOperation {
 public:
  explicit TaskRun(Task task);

  // Runs the task as far as it goes at once. Returns a request of the C API that ends with it.
  ringrun_request* start();
  // Throws what the task threw, once it has ended.
  void rethrow() const { task_.await_resume(); }

  Wait describe_wait() const override { return awaited_->describe(); }

 private:
  friend class Awaited;
  friend class Task;

  bool resume() override;

  Task task_;
  Task::Handle innermost_;
  Awaited* awaited_ = nullptr;
  const char* call_name_;  // of the function that began it
};

// Whether this thread is running a task.
bool is_in_task();

// Runs a task to its end, in a blocking call.
void run_task(Task task);

// Awaiting it completes a request of the C API, and gives its envelope or throws its error.
class Completion final : public Awaited {
 public:
  explicit Completion(ringrun_request* request) : request_(request) {}

  bool is_ready() override;
  Wait describe() const override;
  ringrun_envelope await_resume() const;

 private:
  ringrun_request* request_;
};

inline Completion completion_of(ringrun_request* request) { return Completion(request); }

// Awaiting it waits until `is_met()`, which each pass of progress asks. `describe()` gives a Wait.
// A thread that makes it true from outside the engine then calls wake_waiters().
template <typename IsMet, typename Describe>
class Condition final : public Awaited {
 public:
  Condition(IsMet is_met, Describe describe)
      : is_met_(std::move(is_met)), describe_(std::move(describe)) {}

  bool is_ready() override { return is_met_(); }
  Wait describe() const override { return describe_(); }
  void await_resume() const noexcept {}

 private:
  IsMet is_met_;
  Describe describe_;
};

// Has every wait look at its condition again. Any thread may call it, with or without the lock.
void wake_waiters();

}  // namespace ringrun::detail::mpi
