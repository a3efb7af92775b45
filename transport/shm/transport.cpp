#include "transport/shm/transport.hpp"

#include "transport/shm/link.hpp"

namespace ringrun::detail {

ShmTransport::ShmTransport(Segment segment, int local_rank, Doorbell doorbell, Protocol protocol)
    : segment_(std::move(segment)),
      local_rank_(local_rank),
      own_state_(segment_.state_of(local_rank)),
      doorbell_(std::move(doorbell)),
      protocol_(protocol),
      links_(segment_.local_size()) {
  own_state_.doorbell = doorbell_.name();
  own_state_.pid = ::getpid();
  own_state_.token = token_;
  own_state_.token_address = &token_;
  readers_to_wake_.reserve(links_.size() + 8);
}

ShmTransport::~ShmTransport() = default;

Link& ShmTransport::link(int local_rank, int rank) {
  if (!links_[local_rank]) {
    links_[local_rank] = std::make_unique<ShmLink>(*this, local_rank, rank);
    segment_.openers_of(local_rank)[local_rank_].store(true, std::memory_order_relaxed);
    // Pairs with the acquire in next_opened_by_peer().
    segment_.state_of(local_rank).openers.fetch_add(1, std::memory_order_release);
  }
  return *links_[local_rank];
}

std::optional<int> ShmTransport::next_opened_by_peer() {
  const std::uint32_t openers = own_state_.openers.load(std::memory_order_acquire);
  const std::atomic<bool>* has_opened = segment_.openers_of(local_rank_);
  for (int local_rank = 0; local_rank < segment_.local_size(); ++local_rank) {
    if (!links_[local_rank] && has_opened[local_rank].load(std::memory_order_relaxed))
      return local_rank;
  }
  openers_seen_ = openers;
  return std::nullopt;
}

bool ShmTransport::poll() {
  flush();
  bool moved = false;
  for (const auto& link : links_) {
    if (link) link->note_news();
  }
  if (std::exchange(has_zero_copy_sends_, false)) {
    for (const auto& link : links_) {
      if (link) moved |= link->poll_zero_copy_sends();
    }
  }
  return moved;
}

void ShmTransport::flush() {
  if (readers_to_wake_.empty()) return;
  // Only for the compiler: see WaitLoop::sleep.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (segment_.sleepers().load(std::memory_order_acquire) != 0) wake_readers();
  readers_to_wake_.clear();
}

void ShmTransport::note_readers(std::span<const int> local_ranks) {
  readers_to_wake_.push_back(local_ranks);
}

void ShmTransport::wake_readers() {
  for (const std::span<const int> readers : readers_to_wake_) {
    for (const int index : readers) {
      LocalRankState& state = segment_.state_of(index);
      const bool asleep = index != local_rank_ && state.asleep.load(std::memory_order_relaxed) != 0;
      if (asleep && state.asleep.exchange(0, std::memory_order_relaxed) != 0) {
        doorbell_.ring(state.doorbell);
      }
    }
  }
}

void ShmTransport::arm() {
  own_state_.asleep.store(1, std::memory_order_relaxed);
  segment_.sleepers().fetch_add(1, std::memory_order_seq_cst);
}

void ShmTransport::disarm() {
  segment_.sleepers().fetch_sub(1, std::memory_order_relaxed);
  own_state_.asleep.store(0, std::memory_order_relaxed);
  doorbell_.silence();
}

}  // namespace ringrun::detail
