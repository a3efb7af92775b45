// Ends the job when a wait outlasts its timeout. The waiting thread stays inside the library, where
// it is quickest and where the diagnosis sees whom it waits for.
#pragma once

#include <c10/util/StringUtil.h>

#include <map>

#include "c_api.hpp"
#include "tasks.hpp"

namespace ringrun::pytorch {

using Clock = std::chrono::steady_clock;

struct Timeout {
  std::chrono::milliseconds length{0};  // 0 for none
  const char* call = "";

  bool exists() const { return length.count() > 0; }
};

class Watchdog {
 public:
  using Deadlines = std::multimap<Clock::time_point, Timeout>;

  // The communicator must last as long as this does.
  class Watch {
   public:
    Watch(Watchdog& watchdog, const Timeout& timeout, std::chrono::milliseconds time_left)
        : watchdog_(timeout.exists() ? &watchdog : nullptr) {
      if (watchdog_ != nullptr)
        entry_ = watchdog.add(Clock::now() + std::max(time_left, kShortest), timeout);
    }
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch() {
      if (watchdog_ == nullptr) return;
      const std::lock_guard lock(watchdog_->mutex_);
      watchdog_->deadlines_.erase(entry_);
    }

   private:
    // The diagnosis must first see whom this rank waits for.
    static constexpr std::chrono::milliseconds kShortest{250};

    Watchdog* watchdog_;
    Deadlines::iterator entry_;
  };

  explicit Watchdog(ringrun_comm* comm) : comm_(comm) {}
  ~Watchdog() { stop(); }

  void stop() {
    {
      const std::lock_guard lock(mutex_);
      is_stopping_ = true;
      changed_.notify_one();
    }
    thread_.stop();
    thread_.await_idle();
  }

 private:
  Deadlines::iterator add(Clock::time_point deadline, const Timeout& timeout) {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(has_started_, true)) thread_.post([this] { watch(); });
    // The time of the next look outlives its wait, so a run of calls wakes the thread only once.
    if (deadline < next_look_) {
      next_look_ = deadline;
      changed_.notify_one();
    }
    return deadlines_.emplace(deadline, timeout);
  }

  void watch() {
    std::unique_lock lock(mutex_);
    while (!is_stopping_) {
      if (Clock::now() < next_look_) {
        changed_.wait_until(lock, std::min(next_look_, Clock::now() + std::chrono::hours(24)));
      } else if (deadlines_.empty()) {
        next_look_ = Clock::time_point::max();
      } else if (next_look_ = deadlines_.begin()->first; next_look_ <= Clock::now()) {
        const Timeout& timeout = deadlines_.begin()->second;
        const std::string message = c10::str(timeout.call, " timed out: its timeout is ",
                                             double(timeout.length.count()) / 1000, " s");
        return ringrun_private_time_out(comm_, message.c_str());
      }
    }
  }

  ringrun_comm* comm_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Deadlines deadlines_;
  Clock::time_point next_look_ = Clock::time_point::max();
  bool has_started_ = false;
  bool is_stopping_ = false;
  Tasks thread_{Tasks::Order::one_by_one};
};

}  // namespace ringrun::pytorch
