#include "transport/shm/transport.hpp"

#include "transport/shm/link.hpp"

namespace ringrun::detail {

ShmTransport::ShmTransport(Segment segment, int local_rank, Doorbell doorbell, Protocol protocol)
    : segment_(std::move(segment)),
      local_rank_(local_rank),
      own_state_(segment_.state_of(local_rank)),
      doorbell_(std::move(doorbell)),
      protocol_(protocol),
      reader_(segment_.inbox_of(local_rank)),
      lender_(reader_, segment_.local_size() - 1,
              [this](int borrower) {
                segment_.inbox_of(borrower).alert();
                wake(borrower);
              }),
      links_(segment_.local_size()) {
  own_state_.doorbell = doorbell_.name();
  own_state_.pid = ::getpid();
  own_state_.token = token_;
  own_state_.token_address = &token_;
  readers_to_wake_.reserve(links_.size() + 8);
  for (Inbox::Receipt& receipt : reader_.inbox().receipts) spare_receipts_.push_back(&receipt);
}

ShmTransport::~ShmTransport() = default;

Link& ShmTransport::link(int local_rank, int rank) {
  if (!links_[local_rank]) links_[local_rank] = std::make_unique<ShmLink>(*this, local_rank, rank);
  return *links_[local_rank];
}

Courier& ShmTransport::courier() {
  if (!courier_)
    courier_ = std::make_unique<Courier>(segment_, local_rank_, [this](int rank) { wake(rank); });
  return *courier_;
}

Inbox::Receipt& ShmTransport::take_receipt() noexcept {
  Inbox::Receipt& receipt = *spare_receipts_.back();
  spare_receipts_.pop_back();
  return receipt;
}

// A program may poll after every few instructions of its own, so an idle poll makes no call.
bool ShmTransport::poll() {
  lender_.poll_rings();
  if (lender_.count_poll() || reader_.has_posts() || !unfinished_links_.empty() ||
      !readers_to_wake_.empty() || reader_.has_made_room())
    return poll_all();
  return false;
}

[[gnu::noinline]] bool ShmTransport::poll_all() {
  if (reader_.has_posts()) take_posts();
  lender_.review_if_due();
  bool moved = false;
  unfinished_links_.visit<ShmLink::Listing>([&moved](const ShmLink::Listing& listing) {
    const std::uint64_t ended_before = listing.link.zero_copy_ended();
    const bool is_unfinished = listing.link.poll_unfinished();
    moved |= listing.link.zero_copy_ended() != ended_before;
    return is_unfinished;
  });
  flush();
  return moved;
}

[[gnu::noinline]] void ShmTransport::take_posts() {
  InboxReader::Backlog posted;
  const bool is_alerted = reader_.collect(posted);
  while (!posted.empty()) {
    const int unit = reader_.pop(posted);
    const auto sender =
        static_cast<int>(reader_.inbox().cells[unit].stamp.load(std::memory_order_relaxed));
    if (!links_[sender]) open_link_(sender);
    links_[sender]->take_post(unit);
  }
  if (!is_alerted) return;
  lender_.settle();
  ring_holders_.visit<ShmLink::Listing>(
      [](const ShmLink::Listing& listing) { return listing.link.heed_recall(); });
}

void ShmTransport::flush() {
  if (reader_.has_made_room()) wake_waiters();
  if (readers_to_wake_.empty()) return;
  // Only for the compiler: see WaitLoop::sleep.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (segment_.sleepers().load(std::memory_order_acquire) != 0) wake_readers();
  readers_to_wake_.clear();
}

void ShmTransport::note_readers(std::span<const int> local_ranks) {
  readers_to_wake_.push_back(local_ranks);
}

[[gnu::noinline]] void ShmTransport::wake_readers() {
  for (const std::span<const int> readers : readers_to_wake_) {
    for (const int reader : readers) {
      if (reader != local_rank_) wake(reader);
    }
  }
}

[[gnu::noinline]] void ShmTransport::wake_waiters() {
  reader_.wake_waiters(segment_.local_size(), [this](int waiter) { wake(waiter); });
}

void ShmTransport::wake(int local_rank) const noexcept {
  LocalRankState& state = segment_.state_of(local_rank);
  if (state.asleep.load() != 0 && state.asleep.exchange(0, std::memory_order_relaxed) != 0)
    doorbell_.ring(state.doorbell);
}

void ShmTransport::arm() {
  own_state_.asleep.store(1, std::memory_order_relaxed);
  segment_.sleepers().fetch_add(1, std::memory_order_seq_cst);
  own_state_.is_among_sleepers.store(true, std::memory_order_relaxed);
}

void ShmTransport::disarm() {
  if (own_state_.is_among_sleepers.exchange(false)) segment_.sleepers().fetch_sub(1);
  own_state_.asleep.store(0, std::memory_order_relaxed);
  doorbell_.silence();
}

}  // namespace ringrun::detail
