// Links between the ranks of one host, and the way these wake each other.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "transport/link.hpp"
#include "transport/shm/doorbell.hpp"
#include "transport/shm/heap.hpp"
#include "transport/shm/segment.hpp"

namespace ringrun::detail {

class ShmLink;

class ShmTransport final : public Transport {
 public:
  // Takes the seat. All ranks must have done so before any of them opens a link or a board.
  ShmTransport(Segment segment, int seat, Doorbell doorbell, Protocol protocol);
  ~ShmTransport() override;

  const Segment& segment() const noexcept { return segment_; }
  SharedHeap& heap() noexcept { return *heap_; }
  int seat() const noexcept { return seat_; }
  Protocol protocol() const noexcept { return protocol_; }

  // Opens the link on first use. `rank` is the peer's name in errors.
  Link& link(int seat, int rank);
  // A seat that has opened a link to this rank, which has not opened it yet.
  bool has_caller() const noexcept {
    return own_seat_.callers.load(std::memory_order_relaxed) != callers_answered_;
  }
  std::optional<int> next_caller();

  // Says that something was published to these seats. flush() wakes those that sleep.
  void published_to(std::span<const int> seats) {
    if (audiences_.empty() || audiences_.back().data() != seats.data()) note_audience(seats);
  }
  void watch_loans() noexcept { has_loans_ = true; }

  bool poll() override;
  void flush() override;
  int descriptor() const noexcept override { return doorbell_.descriptor(); }
  void arm() override;
  void disarm() override;

 private:
  void note_audience(std::span<const int> seats);
  void wake_audiences();

  Segment segment_;
  SharedHeap::Owner heap_ = SharedHeap::create(&segment_);
  int seat_;
  Seat& own_seat_;
  Doorbell doorbell_;
  Protocol protocol_;
  std::uint64_t token_ = random_word();
  std::vector<std::unique_ptr<ShmLink>> links_;  // by seat
  std::vector<std::span<const int>> audiences_;
  std::uint32_t callers_answered_ = 0;
  bool has_loans_ = false;
};

}  // namespace ringrun::detail
