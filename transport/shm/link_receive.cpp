#include <fmt/format.h>
#include <sys/uio.h>

#include <cstring>
#include <system_error>

#include "transport/shm/link.hpp"

namespace ringrun::detail {

ShmLink::ShmLink(ShmTransport& transport, int peer_local_rank, int peer_rank)
    : Link(Cell::kMaxFrameBytes),
      transport_(transport),
      peer_local_rank_(peer_local_rank),
      peer_rank_(peer_rank),
      peers_inbox_(transport.segment().inbox_of(peer_local_rank)),
      among_unfinished_(transport.unfinished_links(), *this),
      among_ring_holders_(transport.ring_holders(), *this),
      in_{*this, peer_local_rank} {
  if (transport.protocol() != Protocol::rendezvous) return;
  // A container may forbid cross-memory reads or have its own process ids, so try one to find out.
  const LocalRankState& peer = transport.segment().state_of(peer_local_rank);
  std::uint64_t token = 0;
  owes_readability_notice_ =
      read_peers_memory(&token, peer.token_address, sizeof token) == 0 && token == peer.token;
  if (poll_unfinished()) among_unfinished_.activate();
}

void ShmLink::take_post(int unit) {
  InboxReader& reader = transport_.reader();
  if (reader.inbox().cells[unit].content == Cell::kReadabilityNotice) {
    can_peer_read_memory_ = true;
    return reader.free(unit);
  }
  if (is_written_off_) return reader.free(unit);
  reader.push(in_.backlog, unit);
  note_news();
}

Arrival ShmLink::peek(Frame& frame) {
  const Cell* cell = nullptr;
  if (is_next_in_ring()) {
    cell = &in_.ring.next_cell();
    frame = {cell->header, in_.ring.next_payload(cell->content), cell->content};
  } else {
    // Collecting a post has made its sender's earlier frames visible in the ring, so it is next.
    if (in_.backlog.empty()) return Arrival::none;
    Inbox& inbox = transport_.reader().inbox();
    cell = &inbox.cells[in_.backlog.first];
    frame = {cell->header, inbox.payload_of(in_.backlog.first, cell->content), cell->content};
  }
  return cell->content <= Cell::kMaxFrameBytes ? Arrival::frame : peek_reference(*cell, frame);
}

ShmLink::Reference ShmLink::reference_in(const Cell& cell) noexcept {
  static_assert(sizeof(Reference) <= Cell::kInlineBytes);
  Reference reference{};
  std::memcpy(&reference, cell.payload, sizeof reference);
  return reference;
}

[[gnu::noinline]] Arrival ShmLink::peek_reference(const Cell& cell, Frame& frame) {
  if (has_unreadable_frame_) return Arrival::none;
  const Reference reference = reference_in(cell);
  if (cell.content == Cell::kInSharedHeap && !zero_copy_view_) {
    zero_copy_view_ = transport_.heap().view(reference.in_heap.extent);
    zero_copy_payload_ = zero_copy_view_->data() + reference.in_heap.offset_bytes;
  }
  frame.payload = zero_copy_payload_;
  frame.payload_bytes = reference.bytes;
  return zero_copy_payload_ != nullptr ? Arrival::frame : Arrival::header;
}

int ShmLink::read_peers_memory(void* destination, const void* source,
                               std::size_t bytes) const noexcept {
  const iovec here{destination, bytes};
  const iovec there{const_cast<void*>(source), bytes};
  const pid_t pid = transport_.segment().state_of(peer_local_rank_).pid;
  const ssize_t copied = ::process_vm_readv(pid, &here, 1, &there, 1, 0);
  if (copied < 0) return errno;
  return static_cast<std::size_t>(copied) == bytes ? 0 : EFAULT;
}

void ShmLink::recv_into(std::byte* destination) {
  const Reference reference =
      reference_in(is_next_in_ring() ? in_.ring.next_cell()
                                     : transport_.reader().inbox().cells[in_.backlog.first]);
  Inbox::Receipt& receipt = peers_inbox_.receipts[reference.receipt];
  receipt.is_reading = true;
  const int error = receipt.has_sender_withdrawn
                        ? 0
                        : read_peers_memory(destination, reference.in_sender, reference.bytes);
  receipt.is_reading = false;
  has_unreadable_frame_ =
      transport_.outlives_peers() && (receipt.has_sender_withdrawn || error == ESRCH);
  if (has_unreadable_frame_) return;
  if (receipt.has_sender_withdrawn) {
    throw Error(Fault::peer_failed,
                fmt::format("rank {} left before its message was read", peer_rank_), "",
                peer_rank_);
  }
  if (error != 0) {
    throw Error(error == ESRCH ? Fault::peer_failed : Fault::system,
                fmt::format("cannot read a message from the memory of rank {}: {}", peer_rank_,
                            std::system_category().message(error)),
                error == ESRCH ? "" : "check both buffers, or use --protocol eager", peer_rank_);
  }
  zero_copy_payload_ = destination;
}

void ShmLink::release() {
  if (!is_next_in_ring()) return release_from_inbox();
  if (in_.ring.next_cell().content > Cell::kMaxFrameBytes) release_reference(in_.ring.next_cell());
  in_.ring.release();
  ++in_.next_number;
  transport_.lender().note_frame(in_);
  transport_.published_to({&peer_local_rank_, 1});
}

[[gnu::noinline]] void ShmLink::release_from_inbox() {
  InboxReader& reader = transport_.reader();
  const int unit = reader.pop(in_.backlog);
  const Cell& cell = reader.inbox().cells[unit];
  const std::size_t content = cell.content;
  if (content > Cell::kMaxFrameBytes) release_reference(cell);
  reader.free(unit);
  ++in_.next_number;
  transport_.lender().note_inbox_frame(in_, content);
}

[[gnu::noinline]] void ShmLink::release_reference(const Cell& cell) {
  zero_copy_payload_ = nullptr;
  zero_copy_view_.reset();
  peers_inbox_.receipts[reference_in(cell).receipt].ended.fetch_add(1, std::memory_order_release);
  transport_.published_to({&peer_local_rank_, 1});
}

bool ShmLink::holds_up_others() const noexcept {
  return !in_.backlog.empty() && transport_.reader().has_waiter_other_than(peer_local_rank_);
}

}  // namespace ringrun::detail
