// How one-sided calls wait, wake each other, and say what they wait for.
#pragma once

#include <string_view>
#include <vector>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/rma/window.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi::rma {

// An exception from `work` fails the job.
template <typename Work>
void with_engine(Work work) {
  running_runtime()->with_engine(work);
}

// Once a member is lost, the window is only good for MPI_Win_free.
inline Interruption interruption_of(const Window& window) {
  return window.comm->native->engine.interruption();
}

// "<what> ranks 1-2", for these members of the window.
Wait describe_wait_for(const Window& window, std::string_view what,
                       const std::vector<int>& members);
Wait describe_lock_wait(const Window& window, int target, const std::vector<int>& holders);

// These need the engine's lock.
template <typename IsDone, typename Describe>
void await(IsDone is_done, Describe describe) {
  wait_until(environment.runtime->loop(), environment.runtime->journal(), is_done, describe);
}
// For what other members must do. It throws if the window is interrupted first.
template <typename IsDone, typename Describe>
void await_members(const Window& window, IsDone is_done, Describe describe) {
  await([&] { return is_done() || interruption_of(window); }, describe);
  interruption_of(window).throw_if_any();
}
// Until so many of its transfers have ended, or by default all that are queued.
void await_transfers(Channel& channel, std::uint64_t count);
void await_transfers(Channel& channel);
void await_all_transfers(const Window& window);
// After a change to a Control, for the ranks of this host that may sleep on it.
void wake_member(const Window& window, int member);
void wake_members(const Window& window);

// Completes this rank's operations at all their targets.
void flush_channels(const Window& window);
// Fails if a target has refused an access since the last check, or if a member is lost.
void check_refusals(const Window& window);

void make_progress(Window& window);

// For a call that may never have to wait. A program may loop over it until another rank has acted,
// and that rank may need this one's CPU, or a message of this one's.
inline void make_some_progress(Window& window) {
  constexpr std::uint32_t kCallsPerPass = 128;
  const std::uint32_t calls = window.calls_without_progress.load(std::memory_order_relaxed) + 1;
  window.calls_without_progress.store(calls, std::memory_order_relaxed);
  if (calls >= kCallsPerPass) [[unlikely]] {
    make_progress(window);
  }
}

// Orders this thread's stores to shared memory before its later loads.
inline void order_memory() {
#if defined(__x86_64__)
  // Some compilers would use mfence, which takes several times as long.
  asm volatile("lock orl $0, -4(%%rsp)" : : : "memory", "cc");
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

}  // namespace ringrun::detail::mpi::rma
