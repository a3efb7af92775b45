// How long a rank waits, and for whom. The wait loop's slow path writes it, and the control thread
// reads it. Nothing here allocates.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <thread>

#include "base/descriptor.hpp"

namespace ringrun::detail {

// What ended a wait: a step of a communicator's collective, a peer's frame, or neither.
struct Mover {
  std::uint64_t context = 0;
  int peer = kNoRank;

  friend bool operator==(const Mover&, const Mover&) = default;
};

// All that the meter learns from calls that do not wait. The engine's lock guards the writes.
struct CallSigns {
  std::atomic<bool> is_in_call{false};
  std::atomic<std::uint32_t> tests{0};
};

class WaitMeter {
 public:
  using Clock = std::chrono::steady_clock;

  struct Share {
    Mover mover;
    Clock::duration waited{};
  };
  struct Reading {
    Clock::duration elapsed{};
    Clock::duration waited{};
    Clock::duration preempted{};  // outside its waits, the main thread stood in line for a CPU
    int waits = 0;                // that have ended
    std::uint32_t tests = 0;
    bool is_busy_in_call = false;   // at the moment of the reading
    std::array<Share, 8> shares{};  // of the waits that have ended, about the longest
  };
  struct EndedWait {
    Clock::time_point since;
    Clock::time_point until;
    Clock::duration run_delay{};  // the most of it that the thread can have spent in line for a CPU
    Mover mover{};
  };

  // The caller is the rank's main thread from now on. `signs` must live until stop().
  void start(const CallSigns& signs, bool shares_cpus);
  void stop() noexcept;
  // What has happened since the last reading. Nothing unless it has started.
  std::optional<Reading> take();

  bool is_main_thread() const noexcept { return std::this_thread::get_id() == main_thread_; }
  // How long the main thread has stood in line for a CPU so far. It takes a system call.
  Clock::duration run_delay() const noexcept;

  // For the main thread, whose wait counts even before it has ended.
  void begin_wait(Clock::time_point since) noexcept;
  void cancel_wait() noexcept;
  void end_wait(const EndedWait& wait) noexcept;

 private:
  void count(Clock::time_point since, Clock::time_point until) noexcept;

  // These two are set once, in start().
  std::thread::id main_thread_;
  Descriptor schedstat_;

  std::mutex mutex_;  // guards the rest
  const CallSigns* signs_ = nullptr;
  Reading reading_;
  Clock::time_point read_at_;
  Clock::time_point counted_until_;  // so that threads that wait side by side count once
  std::optional<Clock::time_point> waiting_since_;
  Clock::duration run_delay_at_reading_{};
  Clock::duration run_delay_in_waits_{};
  std::uint32_t tests_at_reading_ = 0;
};

}  // namespace ringrun::detail
