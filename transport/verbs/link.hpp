// One peer's link. link_setup.cpp makes the connection; link_send.cpp and link_receive.cpp are the
// data path, and link_access.cpp has the reads and writes of one-sided communication.
//
// Every frame takes the next of `window` slots and spends a credit, which the receiver returns when
// it releases the frame. A small frame is sent into a posted buffer, and a large one is written
// into the peer's staging slot of the same number. Either consumes a receive.
//
// A frame larger than a slot is announced. The receiver grants its destination if that is
// registered, and the sender writes there; otherwise the sender cuts it into staged pieces. Nothing
// else is sent meanwhile, so the pieces never wait for slots that later frames hold.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/mapping.hpp"
#include "transport/link.hpp"
#include "transport/verbs/geometry.hpp"
#include "transport/verbs/queue_pair.hpp"
#include "transport/verbs/registry.hpp"
#include "transport/verbs/transport.hpp"

namespace ringrun::detail {

// A completion of a failed request holds little but its id, so the id encodes all that is needed.
struct WorkId {
  std::uint32_t link;
  bool is_receive;
  std::uint32_t index;  // a receive's buffer, or the low bits of a send's sequence number

  static constexpr std::uint32_t kIndexMask = (1U << 31) - 1;

  std::uint64_t pack() const noexcept {
    return std::uint64_t{link} << 32 | std::uint64_t{is_receive} << 31 | (index & kIndexMask);
  }
  static WorkId unpack(std::uint64_t id) noexcept {
    return {static_cast<std::uint32_t>(id >> 32), (id >> 31 & 1) != 0,
            static_cast<std::uint32_t>(id) & kIndexMask};
  }
};

enum class Message : std::uint8_t {
  // These take a slot and spend a credit.
  eager,         // a frame, in the receive buffer
  staged,        // a frame, in the staging slot
  announcement,  // a direct frame's header and size
  piece,         // a part of a direct frame, in the staging slot
  written,       // the last write of a direct frame into its granted destination
  // These use the spare receives.
  grant,
  credit,
};

// The 32 bits that travel with every message.
struct Immediate {
  Message message;
  std::uint32_t credits;
  std::uint32_t payload_bytes;

  static_assert(kMaxWindow < 1 << 5);
  std::uint32_t pack() const noexcept {
    return static_cast<std::uint32_t>(message) << 29 | credits << 24 | payload_bytes;
  }
  static Immediate unpack(std::uint32_t bits) noexcept {
    return {static_cast<Message>(bits >> 29), bits >> 24 & 31, bits & 0xffffff};
  }
};

// Where a direct frame goes. With no address, it goes in pieces.
struct Grant {
  std::uint64_t address;
  std::uint64_t key;
};

// This end of a link until the peer's offer is known: its memory and its queue pair, with every
// receive already posted.
struct Endpoint {
  Endpoint(Device& device, CompletionQueue& completions, const Geometry& sizes, std::uint32_t index,
           std::string_view local_address);

  std::string offer() const;
  std::size_t buffer_offset(std::uint32_t buffer) const noexcept {
    return geometry.buffers_offset() + buffer * geometry.buffer_bytes();
  }
  void post_receive(std::uint32_t buffer) {
    pair.post_receive(WorkId{link_index, true, buffer}.pack(),
                      region.span(buffer_offset(buffer) + kSlotHeaderOffset,
                                  sizeof(FrameHeader) + geometry.eager_bytes));
  }

  Geometry geometry;
  std::uint32_t link_index;
  Mapping pool;
  MemoryRegion region;
  QueuePair pair;  // last, so that it is destroyed before its memory
};

// What both ends agree on, from their two offers.
struct Agreement {
  Geometry geometry;  // no larger than either end's
  RemoteMemory peer_staging;
};

// Connects the endpoint's queue pair. Throws for a malformed offer.
Agreement accept_offer(Endpoint& endpoint, std::string_view offer);

class VerbsLink final : public Link, public RemoteAccess {
 public:
  // The endpoint, the registry and the counters must outlive the link.
  VerbsLink(Endpoint& endpoint, const Agreement& agreement, int peer, Protocol protocol,
            const Registry& registry, VerbsTraffic& traffic);

  std::byte* reserve(std::size_t payload_bytes) override;
  void commit(const FrameHeader& header, std::size_t payload_bytes) override;
  bool moves_directly(const std::byte* data, std::size_t bytes) const noexcept override;
  bool send_from(const FrameHeader& header, const std::byte* data, std::size_t bytes) override;
  Arrival peek(Frame& frame) override;
  void recv_into(std::byte* destination) override;
  void release() override;
  bool drained() const noexcept override { return !outbound_; }
  void close() noexcept override;

  std::size_t write(const std::byte* data, std::size_t bytes, RemoteMemory destination) override;
  std::size_t read(std::byte* data, std::size_t bytes, RemoteMemory source) override;
  std::uint64_t ticket() const noexcept override { return latest_access_; }
  bool has_ended(std::uint64_t ticket) const noexcept override { return retired_ >= ticket; }

  // Throws the link's first failure, once.
  void complete(const ibv_wc& completion);

  // A grant that is posted after a write waits for all of it, and the two directions would take
  // turns. So a write that is granted while the peer too awaits a grant is held back: until
  // recv_into, or until the transport's next poll calls resume_write().
  bool holds_write() const noexcept { return holds_write_; }
  void resume_write();

 private:
  struct Outbound {  // the direct frame being sent
    ibv_sge rest;
    std::optional<Grant> grant;
  };

  struct Inbound {  // the direct frame being received
    FrameHeader header;
    std::byte* destination;
    std::size_t bytes;
    std::size_t missing_bytes;
    bool in_pieces;
  };

  struct Arrived {
    Message message;
    std::uint32_t payload_bytes;
    std::uint32_t buffer;  // the receive that it consumed
    const std::byte* slot;
  };

  struct Landing {  // an RDMA read into a send slot, which is copied out when it completes
    std::byte* destination;
    std::uint32_t slot;
    std::uint32_t bytes;
  };

  void check_health() const {
    if (failure_) throw Error(*failure_);
  }
  [[noreturn]] void fail(const Error& error);
  [[noreturn]] void fail_protocol(std::string_view offence);

  // Sending
  bool has_queue_room() const noexcept { return posted_ - retired_ < kSendDepth; }
  bool has_slot() const noexcept;
  std::uint32_t next_slot() const noexcept { return slots_used_ & (geometry_.window - 1); }
  std::size_t slot_offset() const noexcept { return next_slot() * geometry_.slot_bytes(); }
  RemoteMemory peer_slot(std::size_t offset_bytes) const noexcept;
  bool fits_inline(std::size_t payload_bytes) const noexcept;
  void post(SendRequest request);
  void post_in_slot(Message message, std::size_t payload_bytes, SendRequest request);
  void post_frame(const FrameHeader& header, std::size_t payload_bytes, const ibv_sge* zero_copy);
  void post_control(Message message, const Grant* grant);
  void end_zero_copy_with_latest_post() noexcept;
  void announce(const FrameHeader& header, ibv_sge source);
  bool post_next_part(Outbound& frame, Grant& grant);
  void push_pending();
  void retire_through(std::uint32_t index) noexcept;

  // One-sided access
  std::size_t access(ibv_wr_opcode opcode, std::byte* data, std::size_t bytes, RemoteMemory remote);
  std::size_t post_access(SendRequest request, ibv_sge span);
  void land(Landing& landing) noexcept;

  // Receiving
  void arrive(std::uint32_t buffer, Immediate immediate);
  const Arrived& oldest() const noexcept {
    return arrived_[slots_released_ & (geometry_.window - 1)];
  }
  bool has_unanswered_announcement() const noexcept;
  void take_part();
  void release_oldest();
  void repost(std::uint32_t buffer);

  Endpoint& endpoint_;
  const Geometry geometry_;
  const RemoteMemory peer_staging_;
  const int peer_;
  const Protocol protocol_;
  const Registry& registry_;
  VerbsTraffic& traffic_;
  std::optional<Error> failure_;

  // Send requests are numbered from 0. Those below `retired_` are known to be complete.
  std::uint64_t posted_ = 0;
  std::uint64_t retired_ = 0;
  std::uint32_t unsignalled_ = 0;  // since the latest signalled one
  std::uint32_t signalled_in_flight_ = 0;
  std::array<bool, kSendDepth> ends_zero_copy_send_{};
  std::uint32_t credits_;
  std::uint32_t slots_used_ = 0;
  std::array<std::uint64_t, kMaxWindow> slot_free_at_{};  // the `retired_` that frees each
  std::uint64_t grant_free_at_ = 0;
  std::optional<Outbound> outbound_;
  bool holds_write_ = false;

  std::uint64_t latest_access_ = 0;  // the `retired_` that ends it
  std::uint32_t slots_borrowed_ = 0;
  std::array<Landing, kSendDepth> landings_{};

  std::uint32_t slots_arrived_ = 0;
  std::uint32_t slots_released_ = 0;
  std::array<Arrived, kMaxWindow> arrived_{};
  std::uint32_t credits_owed_ = 0;
  std::optional<Grant> grant_owed_;
  std::optional<Inbound> inbound_;
};

}  // namespace ringrun::detail
