// The one place where a rank waits: it spins, then yields, then sleeps until a transport wakes it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <utility>

#include "base/descriptor.hpp"
#include "transport/messaging/messenger.hpp"

namespace ringrun::detail {

struct WaitPolicy {
  // Each counts from the last movement.
  std::chrono::nanoseconds spin_until{0};
  std::chrono::nanoseconds yield_until{0};
  // When a wait counts as stalled. Negative: never, so that a lost wake-up shows as a hang.
  std::chrono::milliseconds stalled_after{50};
  // Called after each yield of a rank that spins, with whether another thread ran meanwhile.
  std::function<void(bool)> on_yield;
};

class WaitCondition {
 public:
  virtual bool is_met() = 0;
  // Nothing has moved since `since`. resumed() follows, unless the wait ends in an exception.
  virtual void stalled(std::chrono::steady_clock::time_point /*since*/) {}
  virtual void resumed() {}

 protected:
  ~WaitCondition() = default;
};

// Ends a sleep from any thread.
class Alarm {
 public:
  Alarm();
  void ring() const noexcept;
  void silence() const noexcept;
  int descriptor() const noexcept { return event_.get(); }

 private:
  Descriptor event_;
};

// With `threaded`, callers hold the lock around every use of the messenger. A waiter lets go of it
// whenever it is idle. One waiter at most sleeps on the transports, and the others wait for it.
// The lock is recursive, since a user's operator runs under it and may make local calls.
class WaitLoop {
 public:
  WaitLoop(Messenger& messenger, const Alarm& alarm, const WaitPolicy& policy, bool threaded)
      : messenger_(messenger), alarm_(alarm), policy_(policy), threaded_(threaded) {}
  ~WaitLoop() {
    if (meter_ != nullptr) meter_->stop();
  }

  // From now on, waits under the loop's own policy go on `meter`, which must outlive the loop.
  void start_meter(WaitMeter& meter, bool shares_cpus) {
    meter.start(signs_, shares_cpus);
    meter_ = &meter;
  }

  void lock() {
    if (threaded_) mutex_.lock();
    signs_.is_in_call.store(true, std::memory_order_relaxed);
    ++lock_depth_;
  }
  // Also wakes the other waiters if there has been progress.
  void unlock() {
    --lock_depth_;
    signs_.is_in_call.store(false, std::memory_order_relaxed);
    if (threaded_) unlock_threaded();
  }
  // For the lock's holder: whether it held the lock already. It must not use the messenger then.
  bool is_reentered() const noexcept { return lock_depth_ > 1; }

  // While it lives, the lock's holder may take the lock again without counting as reentered.
  class NestedCalls {
   public:
    explicit NestedCalls(WaitLoop& loop)
        : loop_(loop), depth_(std::exchange(loop.lock_depth_, 0)) {}
    NestedCalls(const NestedCalls&) = delete;
    NestedCalls& operator=(const NestedCalls&) = delete;
    ~NestedCalls() { loop_.lock_depth_ = depth_; }

   private:
    WaitLoop& loop_;
    int depth_;
  };

  // From now on several threads may call. The caller is the only one so far, and holds no lock.
  void allow_threads() noexcept {
    if (!threaded_) threaded_ = true;  // or other threads may be reading it
  }

  void wait(WaitCondition& condition) { wait(condition, policy_); }
  void wait(WaitCondition& condition, const WaitPolicy& policy);

  const Messenger& messenger() const noexcept { return messenger_; }

  // Whether a waiter would begin by spinning.
  bool spins() const noexcept { return policy_.spin_until.count() > 0 && !is_cpu_contended_; }

  // A pass for a caller that will not wait.
  void step() {
    driver_ = nullptr;
    signs_.tests.store(signs_.tests.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    if (policy_.spin_until.count() == 0) return step_on_shared_cpu();
    messenger_.pass_and_flush(Drain::full);
  }

  // Lets a transport mend itself and take its completions, unless a waiter sleeps on it. No
  // activity advances, so no user's operator runs.
  void tend(Transport& transport);

  // For a thread that makes progress only while no other does. It stays the driver until a pass is
  // made for another wait, or by step().
  void set_driver(const WaitCondition& condition) noexcept { driver_ = &condition; }
  bool is_driver(const WaitCondition& condition) const noexcept { return driver_ == &condition; }

 private:
  void step_on_shared_cpu();
  void unlock_threaded();
  void tell_other_waiters();
  void pause(bool yields);
  // `nap` replaces `timeout` if an activity wants to be polled.
  void sleep(WaitCondition& condition, std::chrono::milliseconds timeout,
             std::chrono::nanoseconds nap);
  bool sleeps_undisturbed(WaitCondition& condition, std::chrono::milliseconds timeout,
                          std::chrono::nanoseconds nap);
  void follow_sleeper(std::chrono::milliseconds timeout);

  Messenger& messenger_;
  const Alarm& alarm_;
  WaitPolicy policy_;
  bool threaded_;
  const WaitCondition* driver_ = nullptr;  // only compared, since it may be gone
  int lock_depth_ = 0;
  bool is_cpu_contended_ = false;  // the latest yield let another thread run
  CallSigns signs_;
  WaitMeter* meter_ = nullptr;

  std::recursive_mutex mutex_;
  std::condition_variable_any followers_;
  bool has_sleeper_ = false;
  std::uint64_t movements_told_ = 0;
};

}  // namespace ringrun::detail
