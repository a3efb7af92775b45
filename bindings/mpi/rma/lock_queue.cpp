#include "bindings/mpi/rma/lock_queue.hpp"

#include <algorithm>

#include "bindings/mpi/rma/waiting.hpp"

namespace ringrun::detail::mpi::rma {

void LockQueue::add(int origin, LockType type, Responder& responder) {
  waiters_.push_back({origin, type, window_.control().take_ticket(), &responder});
}

void LockQueue::keep_informed(int origin) {
  const auto waiter = std::ranges::find(waiters_, origin, &Waiter::origin);
  if (waiter == waiters_.end() || std::exchange(waiter->is_informed, true)) return;
  if (informed_waiters_++ == 0) handovers_told_ = window_.control().handovers();
  tell_holders(*waiter);
}

void LockQueue::tell_holders(const Waiter& waiter) const {
  constexpr std::size_t kMostHoldersTold = 256;  // what the smallest frame holds
  const std::vector<int> holders = window_.control().holders().list();
  const std::size_t bytes = std::min(holders.size(), kMostHoldersTold) * sizeof(int);
  waiter.responder->send(window_frame(window_.context, window_.rank, Verb::holders), bytes,
                         [&](std::byte* payload) { copy_data(payload, holders.data(), bytes); });
}

bool LockQueue::advance() {
  Control& control = window_.control();
  while (!waiters_.empty() && control.is_turn_of(waiters_.front().ticket, waiters_.front().type)) {
    const Waiter waiter = waiters_.front();
    waiters_.pop_front();
    informed_waiters_ -= waiter.is_informed ? 1 : 0;
    if (control.enter(waiter.origin, waiter.type)) wake_members(window_);
    FrameHeader grant = window_frame(window_.context, window_.rank, Verb::answer);
    grant.length_bytes = kAcknowledgementBytes;
    waiter.responder->send(grant);
  }
  if (const std::uint32_t handovers = informed_waiters_ > 0 ? control.handovers() : handovers_told_;
      std::exchange(handovers_told_, handovers) != handovers) {
    for (const Waiter& waiter : waiters_) {
      if (waiter.is_informed) tell_holders(waiter);
    }
  }
  return !waiters_.empty();
}

}  // namespace ringrun::detail::mpi::rma
