#include <bit>
#include <cstring>
#include <thread>

#include "transport/shm/link.hpp"

namespace ringrun::detail {
namespace {

// A zero-copy send makes the sender wait for the reader, which pays only from this size on.
constexpr std::size_t kLeastZeroCopyBytes = (64 << 10) + 1;
// Less than WaitPolicy::stalled_after, since a waiter sleeps with no timeout from then on.
constexpr std::chrono::milliseconds kPatienceWithFullInbox{40};

}  // namespace

std::byte* ShmLink::reserve(std::size_t payload_bytes) {
  std::byte* const room = ring_.reserve(payload_bytes);
  return room != nullptr ? room : reserve_elsewhere(payload_bytes);
}

[[gnu::noinline]] std::byte* ShmLink::reserve_elsewhere(std::size_t content) {
  // A rank that only sends may never poll, and so it looks for a recall here too.
  if (!heed_recall()) {
    ring_ = RingWriter::accept_offer(peers_inbox_, transport_.local_rank());
    if (ring_.is_open()) among_ring_holders_.activate();
  }
  if (ring_.is_open()) {
    ring_.catch_up();
    std::byte* const room = ring_.reserve(content);
    if (room != nullptr) full_since_ = {};
    // A flood would only slow its reader down by going on through the inbox.
    if (room != nullptr || ring_.is_longest()) return room;
  }
  std::byte* room = reserve_in_inbox(content);
  if (std::exchange(is_stretched_, false) && room == nullptr) {
    parcel_ = Courier::Parcel(content);
    room = parcel_.payload();
  }
  is_reserved_elsewhere_ = room != nullptr;
  return room;
}

std::byte* ShmLink::reserve_in_inbox(std::size_t content) {
  // A sender's frames must reach the inbox in order.
  if (has_used_courier_ && transport_.courier().has_parcels_for(peer_local_rank_)) return nullptr;
  has_used_courier_ = false;
  claimed_unit_ = peers_inbox_.claim(transport_.local_rank(), content);
  if (claimed_unit_ == Inbox::kNoUnit) return nullptr;
  if (const int units = Inbox::units_for(content); units > 1) {
    set_unposted_run({peer_local_rank_, static_cast<std::uint16_t>(claimed_unit_),
                      static_cast<std::uint16_t>(units)});
  }
  full_since_ = {};
  return peers_inbox_.payload_of(claimed_unit_, content);
}

// It is set after the claim and cleared before the post, so it never names units that are free.
void ShmLink::set_unposted_run(const UnpostedRun& run) noexcept {
  transport_.own_state().unposted_run.store(std::bit_cast<std::uint64_t>(run),
                                            std::memory_order_release);
}

bool ShmLink::stretch() {
  if (ring_.is_longest()) return false;  // it holds as much by itself
  const auto now = std::chrono::steady_clock::now();
  if (full_since_ == decltype(full_since_){}) full_since_ = now;
  is_stretched_ = now - full_since_ >= kPatienceWithFullInbox &&
                  transport_.courier().has_room_for(peer_local_rank_);
  return is_stretched_;
}

void ShmLink::commit(const FrameHeader& header, std::size_t payload_bytes) {
  if (is_reserved_elsewhere_) {
    commit_elsewhere(header, payload_bytes);
  } else {
    ring_.publish(header, payload_bytes, ++frames_sent_);
  }
  transport_.published_to({&peer_local_rank_, 1});
}

[[gnu::noinline]] void ShmLink::commit_elsewhere(const FrameHeader& header, std::size_t content) {
  is_reserved_elsewhere_ = false;
  ++frames_sent_;
  if (Inbox::units_for(content) > 1) set_unposted_run({});
  if (!parcel_) return peers_inbox_.post(claimed_unit_, transport_.local_rank(), content, header);
  parcel_.cell().header = header;
  has_used_courier_ = true;
  transport_.courier().take(peer_local_rank_, std::exchange(parcel_, {}));
}

bool ShmLink::heed_recall() {
  if (ring_.is_open() && ring_.is_recalled()) {
    ring_.give_back();
    peers_inbox_.alert();
  }
  return ring_.is_open();
}

// The reader sees such a payload where it lies, so it must be aligned as any other is.
HeapAddress ShmLink::locate_in_heap(const std::byte* data, std::size_t bytes) const noexcept {
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(data) % alignof(std::uint64_t) == 0;
  return is_aligned ? transport_.heap().locate(data, bytes) : HeapAddress{};
}

bool ShmLink::moves_directly(const std::byte* data, std::size_t bytes) const noexcept {
  const Protocol protocol = transport_.protocol();
  const bool forced = protocol == Protocol::rendezvous && bytes > 0;
  if (!forced && (bytes < kLeastZeroCopyBytes || protocol == Protocol::eager)) return false;
  if (receipt_ == nullptr && !transport_.has_spare_receipt()) return false;
  if (locate_in_heap(data, bytes).extent.bytes != 0) return true;
  // The kernel's copy pins each page, and uses one core where the ring uses two, so it is slower.
  return forced && can_peer_read_memory_;
}

[[gnu::flatten]] bool ShmLink::send_from(const FrameHeader& header, const std::byte* data,
                                         std::size_t bytes) {
  if (bytes > Cell::kMaxFrameBytes || moves_directly(data, bytes))
    return send_reference(header, data, bytes);
  std::byte* const room = reserve(bytes);
  if (room == nullptr) return false;
  copier_.copy(room, data, bytes);
  commit(header, bytes);
  return true;
}

[[gnu::noinline]] bool ShmLink::send_reference(const FrameHeader& header, const std::byte* data,
                                               std::size_t bytes) {
  const HeapAddress address = locate_in_heap(data, bytes);
  const std::size_t content =
      address.extent.bytes != 0 ? Cell::kInSharedHeap : Cell::kInSendersMemory;
  std::byte* const room = reserve(content);
  if (room == nullptr) return false;
  if (receipt_ == nullptr) {
    receipt_ = &transport_.take_receipt();
    receipt_->ended.store(static_cast<std::uint32_t>(zero_copy_ended_), std::memory_order_relaxed);
  }
  const Reference reference{
      address, data, static_cast<std::uint32_t>(bytes),
      static_cast<std::uint32_t>(receipt_ - transport_.reader().inbox().receipts)};
  std::memcpy(room, &reference, sizeof reference);
  commit(header, content);
  ++zero_copy_begun_;
  among_unfinished_.activate();
  return true;
}

void ShmLink::end_zero_copy_sends() noexcept {
  if (receipt_ == nullptr) return;
  zero_copy_ended_ += receipt_->ended.load(std::memory_order_acquire) -
                      static_cast<std::uint32_t>(zero_copy_ended_);
  if (drained()) transport_.give_back(*std::exchange(receipt_, nullptr));
}

bool ShmLink::poll_unfinished() {
  end_zero_copy_sends();
  if (owes_readability_notice_ && reserve_in_inbox(Cell::kReadabilityNotice) != nullptr) {
    peers_inbox_.post(claimed_unit_, transport_.local_rank(), Cell::kReadabilityNotice, {});
    owes_readability_notice_ = false;
  }
  return !drained() || owes_readability_notice_;
}

void ShmLink::close() noexcept {
  end_zero_copy_sends();
  if (drained()) return;
  transport_.heap().unshare();
  receipt_->has_sender_withdrawn = true;
  // A reader that is stopped or dead never clears its flag, but it is not copying either.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  while (receipt_->is_reading && std::chrono::steady_clock::now() < deadline)
    std::this_thread::yield();
}

}  // namespace ringrun::detail
