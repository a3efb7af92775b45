// The scheduler may leave two ranks on one CPU for a long time although another is idle, most of
// all when they keep waking each other. Unbound ranks therefore divide their CPUs into homes, and
// one that keeps finding its CPU contended moves to its own. It is not bound there.
#pragma once

#include <chrono>

namespace ringrun::detail {

// A rank's place among those that may use the same CPUs.
struct CpuShare {
  int index = 0;
  int count = 1;
};

// Moves the calling thread to that share of its CPUs, unless it is there, and keeps its affinity.
void move_to_share(CpuShare share) noexcept;

class CpuHome {
 public:
  explicit CpuHome(CpuShare share) : share_(share) {}

  void note_yield(bool let_another_run) noexcept {
    contended_yields_ = let_another_run ? contended_yields_ + 1 : 0;
    if (contended_yields_ == kTellingYields) go_home();
  }

 private:
  // Fewer may be interrupts.
  static constexpr int kTellingYields = 4;

  void go_home() noexcept;

  CpuShare share_;
  int contended_yields_ = 0;
  std::chrono::steady_clock::time_point next_move_;
};

}  // namespace ringrun::detail
