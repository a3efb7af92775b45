// The scheduler may leave two ranks on one CPU for a long time although another is idle, most of
// all when they keep waking each other. So unbound ranks divide their CPUs into equal shares, and a
// rank that keeps finding its CPU contended migrates to its share. It is not bound there.
#pragma once

#include <chrono>

namespace ringrun::detail {

// A rank's index among those that may use the same CPUs.
struct CpuShare {
  int index = 0;
  int count = 1;
};

// Moves the calling thread to that share of its CPUs, unless it is there, and keeps its affinity.
void move_to_share(CpuShare share) noexcept;

class CpuMigrator {
 public:
  explicit CpuMigrator(CpuShare share) : share_(share) {}

  void note_yield(bool let_another_run) noexcept {
    contended_yields_ = let_another_run ? contended_yields_ + 1 : 0;
    if (contended_yields_ == kContendedYieldsToMigrate) migrate();
  }

 private:
  // Fewer slow yields in a row may be due to interrupts.
  static constexpr int kContendedYieldsToMigrate = 4;

  void migrate() noexcept;

  CpuShare share_;
  int contended_yields_ = 0;
  std::chrono::steady_clock::time_point next_move_;
};

}  // namespace ringrun::detail
