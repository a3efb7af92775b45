#include "transport/shm/transport.hpp"

#include "transport/shm/link.hpp"

namespace ringrun::detail {
namespace {

// A sleeper says so, fences, and looks for work. A publisher publishes, fences, and looks for
// sleepers. So at least one of the two sees the other.
void fence_against_sleep() noexcept {
#ifdef __SANITIZE_THREAD__
  static std::atomic<int> stand_in;  // ThreadSanitizer refuses fences
  stand_in.fetch_add(1);
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

}  // namespace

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
  fence_against_sleep();
  if (segment_.sleepers().load(std::memory_order_relaxed) != 0) wake_audiences();
  audiences_.clear();
}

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
  segment_.sleepers().fetch_add(1, std::memory_order_relaxed);
  fence_against_sleep();
}

void ShmTransport::disarm() {
  segment_.sleepers().fetch_sub(1, std::memory_order_relaxed);
  own_seat_.asleep.store(0, std::memory_order_relaxed);
  doorbell_.silence();
}

}  // namespace ringrun::detail
