#include "runtime/wiring/cpu_migrator.hpp"

#include <sched.h>

namespace ringrun::detail {
namespace {

// Moves are limited, since the competing thread may belong to the program and follow the rank.
constexpr std::chrono::milliseconds kBetweenMoves{10};

}  // namespace

void move_to_share(CpuShare share) noexcept {
  cpu_set_t allowed;
  if (share.count < 2 || ::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  const int cpus = CPU_COUNT(&allowed);
  if (cpus < share.count) return;

  cpu_set_t own;
  CPU_ZERO(&own);
  for (int cpu = 0, seen = 0; seen < cpus; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    if (seen++ * share.count / cpus == share.index) CPU_SET(cpu, &own);
  }
  const int current = ::sched_getcpu();
  if (current < 0 || CPU_ISSET(current, &own)) return;
  if (::sched_setaffinity(0, sizeof own, &own) == 0) {
    ::sched_setaffinity(0, sizeof allowed, &allowed);
  }
}

void CpuMigrator::migrate() noexcept {
  contended_yields_ = 0;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_move_) return;
  next_move_ = now + kBetweenMoves;
  move_to_share(share_);
}

}  // namespace ringrun::detail
