// Tells a thread that only polls from one that computes between its tests.
//
// Where ranks share CPUs, the first kind should yield, since the rank that it waits for may need
// the CPU. The second should not, since each yield gives away the rest of its time slice.
#pragma once

#include <algorithm>
#include <chrono>

namespace ringrun::detail {

class PollingDetector {
 public:
  using Clock = std::chrono::steady_clock;

  // Takes note of a test's pass of progress, and returns whether the thread should now yield.
  bool note_step(Clock::time_point start, Clock::time_point end, bool has_moved) noexcept {
    // What a polling loop spends between two passes grows with what a pass costs, as in a slow
    // build. A long pass was interrupted, or had work.
    const Clock::duration overhead = kLoopOverhead + std::min(2 * (end - start), kMostPassOverhead);
    credit_ = std::clamp(credit_ + (start - returned_at_) - overhead, {}, kMostCredit);
    returned_at_ = end;
    idle_steps_ = has_moved ? 0 : std::min(idle_steps_ + 1, kIdleStepsBeforeYielding);
    return idle_steps_ == kIdleStepsBeforeYielding && credit_ == Clock::duration{};
  }
  // The end of that yield.
  void note_return(Clock::time_point now) noexcept { returned_at_ = now; }

 private:
  static constexpr Clock::duration kLoopOverhead = std::chrono::microseconds(1);
  static constexpr Clock::duration kMostPassOverhead = std::chrono::microseconds(4);
  // A thread that has computed may test about a hundred requests in a row.
  static constexpr Clock::duration kMostCredit = std::chrono::microseconds(100);
  static constexpr int kIdleStepsBeforeYielding = 8;

  Clock::time_point returned_at_;
  Clock::duration credit_{};  // time spent computing, less the overhead of each pass since
  int idle_steps_ = 0;
};

}  // namespace ringrun::detail
