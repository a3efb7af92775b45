// Synchronization in which the target takes no part: locks and flushes.
#include <fmt/format.h>

#include "bindings/mpi/rma/api.hpp"
#include "bindings/mpi/rma/channel.hpp"
#include "bindings/mpi/rma/waiting.hpp"

namespace ringrun::detail::mpi {
namespace rma {
namespace {

TargetAccess access_with(LockType type) {
  return type == LockType::shared ? TargetAccess::shared_lock : TargetAccess::exclusive_lock;
}

// A waiter on another host is served by the target's passes, and the target may be this rank.
void wake_lock_waiters(const Window& window) {
  with_engine([&] {
    wake_members(window);
    environment.runtime->messenger().pass(Drain::lazy);
    environment.runtime->messenger().flush();
  });
}

void await_turn(const Window& window, int rank, std::uint32_t ticket, LockType type) {
  Control& control = *window.targets[rank].control;
  std::uint32_t handovers = control.handovers();
  const auto has_turn = [&] {
    // A wait that has stalled is then described anew.
    if (const std::uint32_t now = control.handovers(); std::exchange(handovers, now) != now) {
      environment.runtime->messenger().note_movement();
    }
    return control.is_turn_of(ticket, type);
  };
  with_engine([&] {
    await_members(window, has_turn,
                  [&] { return describe_lock_wait(window, rank, control.holders().list()); });
  });
}

void acquire(Window& window, int rank, LockType type) {
  interruption_of(window).throw_if_any();
  if (Control* const control = window.targets[rank].control) {
    const std::uint32_t ticket = control->take_ticket();
    if (!control->is_turn_of(ticket, type)) await_turn(window, rank, ticket, type);
    if (control->enter(window.rank, type)) wake_lock_waiters(window);
    return;
  }
  with_engine([&] {
    Channel& channel = window.channel_to(rank);
    channel.lock(type);
    await_transfers(channel);
    interruption_of(window).throw_if_any();
  });
}

// The lock that this rank holds on the target, or has asked for.
std::optional<LockType> lock_on(const Target& target) {
  const TargetAccess access = target.access.load(std::memory_order_relaxed);
  if (access == TargetAccess::shared_lock) return LockType::shared;
  if (access == TargetAccess::exclusive_lock) return LockType::exclusive;
  return std::nullopt;
}

// The two steps that end the access to a target. All of its transfers must end between them.
void begin_release(const Target& target, Channel& channel) {
  const std::optional<LockType> type = lock_on(target);
  if (type && target.control == nullptr) return channel.unlock(*type);
  channel.flush();
}

void end_release(const Window& window, Target& target) {
  const std::optional<LockType> type = lock_on(target);
  target.access.store(TargetAccess::closed, std::memory_order_relaxed);
  if (type && target.control != nullptr && target.control->leave(window.rank, *type)) {
    wake_lock_waiters(window);
  }
}

[[gnu::always_inline]] inline void check_passive_epoch(const Window& window) {
  if (!window.is_in_passive_epoch()) [[unlikely]] {
    fail(MPI_ERR_RMA_SYNC, "no epoch of MPI_Win_lock or MPI_Win_lock_all is open");
  }
}

enum class Completion : std::uint8_t { at_origin, at_target };

[[gnu::noinline]] void flush_channel(Channel& channel, Completion completion) {
  with_engine([&] {
    if (completion == Completion::at_target) channel.flush();
    await_transfers(channel);
  });
  const std::lock_guard lock(environment.runtime->loop());
  channel.check_refusal();
}

[[gnu::always_inline]] inline void flush(Window& window, int rank, Completion completion) {
  if (rank == MPI_PROC_NULL) [[unlikely]] {
    return;
  }
  const Target& target = checked_target(window, rank);
  check_passive_epoch(window);
  if (Channel* const channel = target.channel.load(std::memory_order_relaxed)) [[unlikely]] {
    flush_channel(*channel, completion);
  } else if (completion == Completion::at_target) {
    order_memory();
  }
  make_some_progress(window);
}

}  // namespace
}  // namespace rma

void api::Win_lock(int lock_type, int rank, int assertion, MPI_Win win) {
  rma::Window& window = rma::window_of(win);
  if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE) {
    fail_value(MPI_ERR_LOCKTYPE, "the lock type", lock_type,
               "must be MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE");
  }
  rma::check_assertion(assertion, MPI_MODE_NOCHECK);
  if (rank == MPI_PROC_NULL) return;
  rma::Target& target = checked_target(window, rank);
  const rma::Epoch epoch = window.epoch.load(std::memory_order_relaxed);
  if (epoch == rma::Epoch::start || epoch == rma::Epoch::lock_all) window.refuse_access_epoch();
  const auto type = lock_type == MPI_LOCK_SHARED ? rma::LockType::shared : rma::LockType::exclusive;
  const bool takes_lock = (assertion & MPI_MODE_NOCHECK) == 0;
  rma::TargetAccess closed = rma::TargetAccess::closed;
  if (!target.access.compare_exchange_strong(
          closed, takes_lock ? rma::access_with(type) : rma::TargetAccess::open)) {
    fail(MPI_ERR_RMA_SYNC, fmt::format("this rank has locked the window's rank {} already", rank));
  }
  window.epoch.store(rma::Epoch::none, std::memory_order_relaxed);  // the fence before opened none
  ++window.locked_targets;
  try {
    if (takes_lock) rma::acquire(window, rank, type);
  } catch (const Interrupted&) {
    target.access = rma::TargetAccess::closed;
    --window.locked_targets;
    throw;
  }
}

void api::Win_unlock(int rank, MPI_Win win) {
  rma::Window& window = rma::window_of(win);
  if (rank == MPI_PROC_NULL) return;
  rma::Target& target = checked_target(window, rank);
  if (window.locked_targets == 0 || target.access == rma::TargetAccess::closed) {
    fail(MPI_ERR_RMA_SYNC,
         fmt::format("no epoch of MPI_Win_lock is open to the window's rank {}", rank));
  }
  if (rank == window.rank) window.await_gpu_work();
  rma::Channel* const channel = target.channel;
  if (channel != nullptr) {
    rma::with_engine([&] {
      rma::begin_release(target, *channel);
      await_transfers(*channel);
    });
  }
  rma::end_release(window, target);
  --window.locked_targets;  // also a full fence, which MPI_MODE_NOCHECK would otherwise lack
  make_some_progress(window);
  if (channel == nullptr) return;
  const std::lock_guard lock(environment.runtime->loop());
  channel->check_refusal();
}

// A target on another host is locked when it is first accessed, so that this call opens no link.
// One on this host is locked now, since the program may load and store there.
void api::Win_lock_all(int assertion, MPI_Win win) {
  rma::Window& window = rma::window_of(win);
  rma::check_assertion(assertion, MPI_MODE_NOCHECK);
  window.refuse_access_epoch();
  const bool takes_locks = (assertion & MPI_MODE_NOCHECK) == 0;
  for (int rank = 0; takes_locks && rank < window.size; ++rank) {
    rma::Target& target = window.targets[rank];
    if (target.control == nullptr && target.base == nullptr) continue;
    rma::acquire(window, rank, rma::LockType::shared);
    target.access.store(rma::TargetAccess::shared_lock, std::memory_order_relaxed);
  }
  window.takes_locks_on_use = takes_locks;
  window.epoch = rma::Epoch::lock_all;
}

void api::Win_unlock_all(MPI_Win win) {
  rma::Window& window = rma::window_of(win);
  if (window.epoch != rma::Epoch::lock_all) {
    fail(MPI_ERR_RMA_SYNC, "no epoch of MPI_Win_lock_all is open");
  }
  window.await_gpu_work();
  rma::with_engine([&] {
    for (const std::shared_ptr<rma::Channel>& channel : window.channels) {
      rma::begin_release(window.targets[channel->rank()], *channel);
    }
    await_all_transfers(window);
  });
  rma::order_memory();
  for (int rank = 0; rank < window.size; ++rank) rma::end_release(window, window.targets[rank]);
  window.takes_locks_on_use = false;
  window.epoch = rma::Epoch::none;
  make_some_progress(window);
  check_refusals(window);
}

void api::Win_flush(int rank, MPI_Win win) {
  rma::flush(rma::window_of(win), rank, rma::Completion::at_target);
}

void api::Win_flush_local(int rank, MPI_Win win) {
  rma::flush(rma::window_of(win), rank, rma::Completion::at_origin);
}

void api::Win_flush_all(MPI_Win win) {
  rma::Window& window = rma::window_of(win);
  rma::check_passive_epoch(window);
  flush_channels(window);
  rma::order_memory();
  make_some_progress(window);
  check_refusals(window);
}

void api::Win_flush_local_all(MPI_Win win) {
  rma::Window& window = rma::window_of(win);
  rma::check_passive_epoch(window);
  rma::with_engine([&] { await_all_transfers(window); });
  make_some_progress(window);
  check_refusals(window);
}

// A program may poll its own part with this, for data that only a pass of progress brings.
void api::Win_sync(MPI_Win win) {
  rma::Window& window = rma::window_of(win);
  window.await_gpu_work();
  if (window.is_reached_by_messages) {
    make_progress(window);
  } else {
    make_some_progress(window);
  }
  rma::order_memory();
}

}  // namespace ringrun::detail::mpi
