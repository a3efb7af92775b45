// Links between the ranks of one host, and the way these wake each other.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "transport/link.hpp"
#include "transport/shm/doorbell.hpp"
#include "transport/shm/heap.hpp"
#include "transport/shm/ring_lender.hpp"
#include "transport/shm/segment.hpp"

namespace ringrun::detail {

class Courier;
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
  // poll() calls this with a local rank whose frame has come before its link was opened. It must
  // open that link.
  void on_new_sender(std::function<void(int)> open_link) { open_link_ = std::move(open_link); }

  // Says that something was published to these local ranks. flush() wakes those that sleep.
  void published_to(std::span<const int> local_ranks) {
    // Only for the compiler: see WaitLoop::sleep.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (segment_.sleepers().load(std::memory_order_relaxed) == 0) return;
    if (readers_to_wake_.empty() || readers_to_wake_.back().data() != local_ranks.data())
      note_readers(local_ranks);
  }

  // For a job that outlives its ranks: a link whose peer is gone stands still and throws nothing.
  void outlive_peers() noexcept { outlives_peers_ = true; }
  // Takes back what a rank that has died held of this one's. Its link is of no use afterwards.
  void write_off(int local_rank, int rank);

  bool poll() override;
  void flush() override;
  int descriptor() const noexcept override { return doorbell_.descriptor(); }
  void arm() override;
  void disarm() override;

  // For its links.
  bool outlives_peers() const noexcept { return outlives_peers_; }
  LocalRankState& own_state() noexcept { return own_state_; }
  InboxReader& reader() noexcept { return reader_; }
  RingLender& lender() noexcept { return lender_; }
  Courier& courier();
  ActiveList& unfinished_links() noexcept { return unfinished_links_; }
  ActiveList& ring_holders() noexcept { return ring_holders_; }
  bool has_spare_receipt() const noexcept { return !spare_receipts_.empty(); }
  Inbox::Receipt& take_receipt() noexcept;
  void give_back(Inbox::Receipt& receipt) noexcept { spare_receipts_.push_back(&receipt); }

 private:
  bool poll_all();
  void take_posts();
  void note_readers(std::span<const int> local_ranks);
  void wake_readers();
  void wake_waiters();
  void wake(int local_rank) const noexcept;

  Segment segment_;
  SharedHeap::Owner heap_ = SharedHeap::create(&segment_);
  int local_rank_;
  LocalRankState& own_state_;
  Doorbell doorbell_;
  Protocol protocol_;
  bool outlives_peers_ = false;
  std::uint64_t token_ = random_word();
  std::vector<std::span<const int>> readers_to_wake_;
  ActiveList unfinished_links_;  // with zero-copy sends, or a notice to send
  ActiveList ring_holders_;      // links that have a ring of their peer's
  InboxReader reader_;
  RingLender lender_;
  std::vector<Inbox::Receipt*> spare_receipts_;  // has room for all
  std::vector<std::unique_ptr<ShmLink>> links_;  // by local rank
  std::function<void(int)> open_link_;
  std::unique_ptr<Courier> courier_;
};

}  // namespace ringrun::detail
