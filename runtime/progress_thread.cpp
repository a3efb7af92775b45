#include "runtime/progress_thread.hpp"

#include "base/library_thread.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail {

ProgressThread::ProgressThread(Runtime& runtime, bool follows_requests)
    : runtime_(runtime),
      follows_requests_(follows_requests),
      thread_(start_library_thread(&ProgressThread::run, this)) {}

ProgressThread::~ProgressThread() {
  {
    const std::lock_guard lock(runtime_.loop());
    is_stopping_ = true;
    runtime_.messenger().note_movement();  // ends its sleep
  }
  has_work_.notify_one();
  thread_.join();
}

bool ProgressThread::has_requests() {
  return follows_requests_ && runtime_.requests().has_unfinished();
}

bool ProgressThread::is_met() {
  return is_stopping_ || !(has_requests() || (holds_ > 0 && runtime_.loop().is_driver(*this)));
}

// A thread that sleeps on the transports costs a system call for every message, at both ends. So
// while the program makes progress itself, this one only looks in from time to time.
void ProgressThread::stand_by() {
  constexpr std::chrono::milliseconds kStandbyTime{1};
  WaitLoop& loop = runtime_.loop();
  const auto is_called = [this] { return is_stopping_ || has_requests(); };
  const auto is_needed = [&] { return is_called() || holds_ > 0; };
  if (Transport* const rdma = runtime_.wiring().rdma_to_poll()) {
    // A send is complete once it is posted, so the program may be anywhere when a path loses it.
    constexpr std::chrono::milliseconds kTendingTime{250};
    while (!has_work_.wait_for(loop, kTendingTime, is_needed) && !runtime_.wiring().has_failed())
      loop.tend(*rdma);
  } else {
    has_work_.wait(loop, is_needed);
  }
  loop.set_driver(*this);
  has_work_.wait_for(loop, kStandbyTime, is_called);
}

void ProgressThread::run() noexcept {
  ::pthread_setname_np(::pthread_self(), "ringrun-advance");
  // It shares the rank's CPU with the computation, so it never spins.
  const WaitPolicy policy{.yield_until = std::chrono::microseconds(20),
                          .stalled_after = std::chrono::milliseconds(-1)};
  try {
    runtime_.with_engine([&] {
      while (!is_stopping_) {
        stand_by();
        if (runtime_.wiring().has_failed()) return;
        runtime_.loop().wait(*this, policy);
      }
    });
  } catch (const Error&) {
    // The verdict is sticky, so the program gets it from its next call.
  }
}

ProgressHold::ProgressHold(Runtime& runtime) : runtime_(runtime) {
  runtime.loop().allow_threads();
  const std::lock_guard lock(runtime.loop());
  std::unique_ptr<ProgressThread>& thread = runtime.progress_thread_;
  if (!thread) thread = std::make_unique<ProgressThread>(runtime, false);
  if (thread->holds_++ == 0) thread->has_work_.notify_one();
}

ProgressHold::~ProgressHold() {
  const std::lock_guard lock(runtime_.loop());
  if (!runtime_.progress_thread_) return;  // the rank has finalized
  if (--runtime_.progress_thread_->holds_ == 0) runtime_.messenger().note_movement();  // wakes it
}

}  // namespace ringrun::detail
