#include "transport/shm/transport.hpp"

#include "transport/shm/link.hpp"

namespace ringrun::detail {

ShmTransport::ShmTransport(Segment segment, int seat, Doorbell doorbell, Protocol protocol)
    : segment_(std::move(segment)),
      seat_(seat),
      own_seat_(segment_.seat(seat)),
      doorbell_(std::move(doorbell)),
      protocol_(protocol),
      links_(segment_.seats()) {
  own_seat_.doorbell = doorbell_.name();
  own_seat_.pid = ::getpid();
  own_seat_.token = token_;
  own_seat_.token_address = &token_;
  audiences_.reserve(links_.size() + 8);
}

ShmTransport::~ShmTransport() = default;

Link& ShmTransport::link(int seat, int rank) {
  if (!links_[seat]) {
    links_[seat] = std::make_unique<ShmLink>(*this, seat, rank);
    segment_.callers_of(seat)[seat_].store(true, std::memory_order_relaxed);
    segment_.seat(seat).callers.fetch_add(1, std::memory_order_release);  // for next_caller()
  }
  return *links_[seat];
}

std::optional<int> ShmTransport::next_caller() {
  const std::uint32_t callers = own_seat_.callers.load(std::memory_order_acquire);
  const std::atomic<bool>* has_called = segment_.callers_of(seat_);
  for (int seat = 0; seat < segment_.seats(); ++seat) {
    if (!links_[seat] && has_called[seat].load(std::memory_order_relaxed)) return seat;
  }
  callers_answered_ = callers;
  return std::nullopt;
}

bool ShmTransport::poll() {
  flush();
  bool moved = false;
  if (std::exchange(has_loans_, false)) {
    for (const auto& link : links_) {
      if (link) moved |= link->end_loans();
    }
  }
  return moved;
}

void ShmTransport::flush() {
  if (audiences_.empty()) return;
  std::atomic_signal_fence(
      std::memory_order_seq_cst);  // only for the compiler: see WaitLoop::sleep
  if (segment_.sleepers().load(std::memory_order_acquire) != 0) wake_audiences();
  audiences_.clear();
}

void ShmTransport::note_audience(std::span<const int> seats) { audiences_.push_back(seats); }

void ShmTransport::wake_audiences() {
  for (const std::span<const int> audience : audiences_) {
    for (const int index : audience) {
      Seat& seat = segment_.seat(index);
      const bool asleep = index != seat_ && seat.asleep.load(std::memory_order_relaxed) != 0;
      if (asleep && seat.asleep.exchange(0, std::memory_order_relaxed) != 0) {
        doorbell_.ring(seat.doorbell);
      }
    }
  }
}

void ShmTransport::arm() {
  own_seat_.asleep.store(1, std::memory_order_relaxed);
  segment_.sleepers().fetch_add(1, std::memory_order_seq_cst);
}

void ShmTransport::disarm() {
  segment_.sleepers().fetch_sub(1, std::memory_order_relaxed);
  own_seat_.asleep.store(0, std::memory_order_relaxed);
  doorbell_.silence();
}

}  // namespace ringrun::detail
