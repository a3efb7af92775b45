#include "bindings/mpi/rma/control.hpp"

#include <fmt/format.h>

#include <bit>
#include <memory>
#include <thread>

#include "base/processor.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi::rma {
namespace {

constexpr std::size_t kRankSets = 3;

std::size_t words_for(int ranks) { return (static_cast<std::size_t>(ranks) + 63) / 64; }

}  // namespace

bool RankSet::take(int rank) const {
  if ((word_of(rank).load(std::memory_order_acquire) & bit_of(rank)) == 0) return false;
  remove(rank);
  return true;
}

std::vector<int> RankSet::list() const {
  std::vector<int> ranks;
  for (int first = 0; first < ranks_; first += 64) {
    for (std::uint64_t bits = word_of(first).load(); bits != 0; bits &= bits - 1) {
      ranks.push_back(first + std::countr_zero(bits));
    }
  }
  return ranks;
}

std::size_t Control::bytes_for(int ranks) {
  return sizeof(Control) + kRankSets * words_for(ranks) * sizeof(std::uint64_t);
}

Control::Control(int ranks) : ranks_(ranks) {
  std::uninitialized_value_construct_n(reinterpret_cast<std::atomic<std::uint64_t>*>(this + 1),
                                       kRankSets * words_for(ranks));
}

RankSet Control::rank_set(int index) {
  return {reinterpret_cast<std::atomic<std::uint64_t>*>(this + 1) + index * words_for(ranks_),
          ranks_};
}

bool Control::enter(int rank, LockType type) {
  holders().add(rank);
  ++handovers_;
  const std::uint32_t served = type == LockType::shared ? ++admissions_ : admissions_ + 1;
  return tickets_ != served;
}

bool Control::leave(int rank, LockType type) {
  holders().remove(rank);
  ++handovers_;
  if (type == LockType::exclusive) ++admissions_;
  ++departures_;
  return tickets_ != admissions_;
}

// A holder is done within microseconds unless it has lost its CPU, so nobody wakes a waiter.
void UpdateLock::wait(std::atomic<int>& updater, int world_rank) {
  constexpr int kSpins = 128;
  constexpr int kYields = 1024;
  constexpr int kNapsBeforeStall = 50;
  constexpr std::chrono::milliseconds kNap{1};
  Runtime& runtime = *running_runtime();
  bool is_stalled = false;
  for (std::int64_t turn = 0;; ++turn) {
    int holder = updater.load(std::memory_order_relaxed);
    if (holder == 0 &&
        updater.compare_exchange_strong(holder, world_rank + 1, std::memory_order_acquire)) {
      break;
    }
    if (turn < kSpins) {
      relax_processor();
    } else if (turn < kSpins + kYields) {
      std::this_thread::yield();
    } else {
      if (runtime.wiring().has_failed()) throw Error(runtime.wiring().verdict());
      // What it was updating may be half done, so the lock stays taken for good.
      if (runtime.wiring().has_heard_of_loss(holder - 1)) {
        if (is_stalled) runtime.journal().set_wait(std::nullopt);
        throw Interruption::loss_of(holder - 1).error();
      }
      if (turn == kSpins + kYields + kNapsBeforeStall) {
        is_stalled = true;
        runtime.journal().set_wait(Wait{.since = std::chrono::steady_clock::now(),
                                        .call = fmt::format("accumulate of rank {}", holder - 1),
                                        .context = kWorldContext,
                                        .peers = {holder - 1}});
      }
      std::this_thread::sleep_for(kNap);
    }
  }
  if (is_stalled) runtime.journal().set_wait(std::nullopt);
}

}  // namespace ringrun::detail::mpi::rma
