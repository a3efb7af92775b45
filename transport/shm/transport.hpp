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
  // Writes this rank's state. All ranks must have done so before any opens a link or a board.
  ShmTransport(Segment segment, int local_rank, Doorbell doorbell, Protocol protocol);
  ~ShmTransport() override;

  const Segment& segment() const noexcept { return segment_; }
  SharedHeap& heap() noexcept { return *heap_; }
  int local_rank() const noexcept { return local_rank_; }
  Protocol protocol() const noexcept { return protocol_; }

  // Opens the link on first use. `rank` is the peer's name in errors.
  Link& link(int local_rank, int rank);
  // Local ranks that have opened a link to this rank, which has not yet opened its end.
  bool has_link_opened_by_peer() const noexcept {
    return own_state_.openers.load(std::memory_order_relaxed) != openers_seen_;
  }
  std::optional<int> next_opened_by_peer();

  // Says that something was published to these local ranks. flush() wakes those that sleep.
  void published_to(std::span<const int> local_ranks) {
    // Only for the compiler: see WaitLoop::sleep.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (segment_.sleepers().load(std::memory_order_relaxed) == 0) return;
    if (readers_to_wake_.empty() || readers_to_wake_.back().data() != local_ranks.data())
      note_readers(local_ranks);
  }
  void watch_zero_copy_sends() noexcept { has_zero_copy_sends_ = true; }

  bool poll() override;
  void flush() override;
  int descriptor() const noexcept override { return doorbell_.descriptor(); }
  void arm() override;
  void disarm() override;

 private:
  void note_readers(std::span<const int> local_ranks);
  void wake_readers();

  Segment segment_;
  SharedHeap::Owner heap_ = SharedHeap::create(&segment_);
  int local_rank_;
  LocalRankState& own_state_;
  Doorbell doorbell_;
  Protocol protocol_;
  std::uint64_t token_ = random_word();
  std::vector<std::unique_ptr<ShmLink>> links_;  // by local rank
  std::vector<std::span<const int>> readers_to_wake_;
  std::uint32_t openers_seen_ = 0;
  bool has_zero_copy_sends_ = false;
};

}  // namespace ringrun::detail
