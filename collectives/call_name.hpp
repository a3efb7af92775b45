// The function of a binding that a thread is in, so that verdicts name what the program called.
#pragma once

#include <utility>

namespace ringrun::detail {

// While it lives, this thread's collectives and waits are reported under `name`, a literal such as
// "MPI_Win_fence". Ranks need not agree on it.
class CallName {
 public:
  explicit CallName(const char* name) noexcept : outer_(std::exchange(current_, name)) {}
  CallName(const CallName&) = delete;
  CallName& operator=(const CallName&) = delete;
  ~CallName() { current_ = outer_; }

  // The innermost name, or null if there is none.
  static const char* current() noexcept { return current_; }

 private:
  // With this model, an access from a shared library calls no function.
  [[gnu::tls_model("initial-exec")]] static inline thread_local const char* current_ = nullptr;

  const char* outer_;
};

}  // namespace ringrun::detail
