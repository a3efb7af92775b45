#pragma once

#include <chrono>
#include <memory>

#include "transport/shm/copier.hpp"
#include "transport/shm/courier.hpp"
#include "transport/shm/transport.hpp"

namespace ringrun::detail {

// A frame goes through the ring that the peer has lent, if there is one with room, and else through
// the peer's inbox. Its number restores the order. Its payload is copied, or sent with no copy: the
// reader then takes it straight from the sender, by a mapping of the shared heap or by a
// cross-memory read.
class ShmLink final : public Link {
 public:
  // The link, as a member of one of its transport's lists.
  struct Listing : ActiveList::Member {
    Listing(ActiveList& list, ShmLink& listed) : Member(list), link(listed) {}
    ShmLink& link;
  };

  ShmLink(ShmTransport& transport, int peer_local_rank, int peer_rank);

  // link_send.cpp
  std::byte* reserve(std::size_t payload_bytes) override;
  void commit(const FrameHeader& header, std::size_t payload_bytes) override;
  bool moves_directly(const std::byte* data, std::size_t bytes) const noexcept override;
  bool send_from(const FrameHeader& header, const std::byte* data, std::size_t bytes) override;
  bool stretch() override;
  bool drained() const noexcept override { return zero_copy_ended_ == zero_copy_begun_; }
  void close() noexcept override;
  // Ends zero-copy sends, and sends a notice that is owed. Returns whether any of that is left.
  bool poll_unfinished();
  // Gives back the peer's ring if it has been recalled. Returns whether this rank still has it.
  bool heed_recall();

  // link_receive.cpp
  Arrival peek(Frame& frame) override;
  void recv_into(std::byte* destination) override;
  void release() override;
  bool holds_up_others() const noexcept override;
  // A post of the peer's, by its unit in this rank's inbox.
  void take_post(int unit);

  // write_off.cpp
  void write_off();

 private:
  // The payload of a zero-copy send's cell.
  struct Reference {
    HeapAddress in_heap;
    const void* in_sender;
    std::uint32_t bytes;
    std::uint32_t receipt;  // an index in the sender's inbox
  };

  // A run of several units that a sender has claimed in an inbox, and is filling.
  struct UnpostedRun {
    std::int32_t owner;  // of the inbox, as a local rank
    std::uint16_t first_unit;
    std::uint16_t units;
  };

  void set_unposted_run(const UnpostedRun& run) noexcept;
  std::byte* reserve_elsewhere(std::size_t content);
  std::byte* reserve_in_inbox(std::size_t content);
  void commit_elsewhere(const FrameHeader& header, std::size_t content);
  bool send_reference(const FrameHeader& header, const std::byte* data, std::size_t bytes);
  HeapAddress locate_in_heap(const std::byte* data, std::size_t bytes) const noexcept;
  void end_zero_copy_sends() noexcept;

  bool is_next_in_ring() const noexcept {
    return in_.ring.is_open() && in_.ring.has_frame(in_.next_number);
  }
  static Reference reference_in(const Cell& cell) noexcept;
  Arrival peek_reference(const Cell& cell, Frame& frame);
  void release_reference(const Cell& cell);
  void release_from_inbox();
  int read_peers_memory(void* destination, const void* source, std::size_t bytes) const noexcept;

  ShmTransport& transport_;
  int peer_local_rank_;
  int peer_rank_;
  Inbox& peers_inbox_;

  RingWriter ring_;
  std::uint32_t frames_sent_ = 0;
  // What reserve() gave, if that was not in the ring.
  bool is_reserved_elsewhere_ = false;
  int claimed_unit_ = Inbox::kNoUnit;
  Courier::Parcel parcel_;
  SharedCopier copier_;
  std::chrono::steady_clock::time_point full_since_;  // zero once the peer has room
  bool is_stretched_ = false;                         // the next frame may go by courier
  bool has_used_courier_ = false;                     // and it may not have delivered all
  bool can_peer_read_memory_ = false;
  bool owes_readability_notice_ = false;
  Inbox::Receipt* receipt_ = nullptr;  // while there are zero-copy sends
  Listing among_unfinished_;
  Listing among_ring_holders_;

  bool is_written_off_ = false;
  bool has_unreadable_frame_ = false;  // its sender is gone, and the job may outlive that
  Inflow in_;
  // Of the oldest inbound frame, once it is in reach.
  const std::byte* zero_copy_payload_ = nullptr;
  std::shared_ptr<const Mapping> zero_copy_view_;
};

}  // namespace ringrun::detail
