#include "runtime/progress_thread.hpp"

#include <csignal>

#include "runtime/runtime.hpp"

namespace ringrun::detail {

ProgressThread::ProgressThread(Runtime& runtime)
    : runtime_(runtime), thread_(&ProgressThread::run, this) {}

ProgressThread::~ProgressThread() {
  {
    const std::lock_guard lock(runtime_.loop());
    is_stopping_ = true;
    runtime_.messenger().note_movement();  // ends its sleep
  }
  wake();
  thread_.join();
}

bool ProgressThread::is_met() { return is_stopping_ || !runtime_.requests().has_unfinished(); }

void ProgressThread::run() noexcept {
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);  // signals are the program's
  // It shares the rank's CPU with the computation, so it never spins.
  const WaitPolicy policy{.yield_until = std::chrono::microseconds(20),
                          .stalled_after = std::chrono::milliseconds(-1)};
  try {
    runtime_.with_engine([&] {
      while (!is_stopping_) {
        has_work_.wait(runtime_.loop(), [this] { return is_stopping_ || !is_met(); });
        if (runtime_.wiring().has_failed()) return;
        runtime_.loop().wait(*this, policy);
      }
    });
  } catch (const Error&) {
    // The verdict is sticky, so the program gets it from its next call.
  }
}

}  // namespace ringrun::detail
