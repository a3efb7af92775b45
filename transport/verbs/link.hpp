// One peer's link. link.cpp has its beginning and end; link_send.cpp and link_receive.cpp are the
// data path, link_areas.cpp moves staging areas between peers, and link_access.cpp has the reads
// and writes of one-sided communication.
//
// Every frame takes the next of `window` places and spends a credit, which the receiver returns
// when it releases the frame. A small frame is sent into a posted buffer. A large one is written
// into that place of the staging area which the peer has lent, and consumes a receive too. While no
// area is lent, it is sent in fragments, which the peer joins in memory that is not pinned.
//
// A frame larger than a slot is announced. The receiver grants its destination if that is
// registered, and the sender writes there; otherwise the sender cuts it into pieces. Nothing else
// is sent meanwhile, so the pieces never wait for places that later frames hold.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "transport/link.hpp"
#include "transport/verbs/dispatcher.hpp"
#include "transport/verbs/endpoint.hpp"
#include "transport/verbs/registry.hpp"
#include "transport/verbs/transport.hpp"

namespace ringrun::detail {

enum class Message : std::uint8_t {
  // These take a place and spend a credit.
  eager,         // a frame, in the receive buffer
  announcement,  // a direct frame's header and size, likewise
  staged,        // a frame, in the staging slot
  fragment,      // a part of a frame. Each gives the whole size, and only the last spends a credit
  staged_piece,  // a part of a direct frame, in the staging slot
  sent_piece,    // the same, in the receive buffer
  written,       // the last write of a direct frame into its granted destination
  // These spend none.
  grant,
  credit,
  loan,      // of the staging area with this number
  recall,    // of the area that was lent
  returned,  // it will not be written again
};

// The 32 bits that travel with every message.
struct Immediate {
  Message message;
  std::uint32_t credits;
  std::uint32_t value;  // the bytes of the payload, or the area of a loan

  static_assert(kMaxWindow < 1 << 5);
  std::uint32_t pack() const noexcept {
    return static_cast<std::uint32_t>(message) << 28 | credits << 23 | value;
  }
  static Immediate unpack(std::uint32_t bits) noexcept {
    return {static_cast<Message>(bits >> 28), bits >> 23 & 31, bits & 0x7fffff};
  }
};

// Where a direct frame goes. With no address, it goes in pieces.
struct Grant {
  std::uint64_t address;
  std::uint64_t key;
};

class VerbsLink final : public Link, public RemoteAccess {
 public:
  // All that it is given by reference, but the agreement, must outlive it.
  VerbsLink(Endpoint& endpoint, const LinkTerms& agreement, int peer, Protocol protocol,
            Dispatcher& dispatcher, Registry& registry, VerbsTraffic& traffic);

  std::byte* reserve(std::size_t payload_bytes) override;
  void commit(const FrameHeader& header, std::size_t payload_bytes) override;
  bool moves_directly(const std::byte* data, std::size_t bytes) const noexcept override;
  std::shared_ptr<const void> lease(const gpu::Allocation& allocation) override {
    return protocol_ != Protocol::eager ? registry_.lease(allocation) : nullptr;
  }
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

  // For the dispatcher.
  const Endpoint& endpoint() const noexcept { return endpoint_; }
  void complete(const ibv_wc& completion);  // throws the link's first failure, once
  bool resume();                            // returns whether it posted anything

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

  struct Posted {  // what ends with a request of the send queue
    std::optional<std::uint32_t> slot;
    std::byte* landing = nullptr;  // where a read into that slot is copied
    std::uint32_t landing_bytes = 0;
    bool ends_zero_copy_send = false;
  };

  struct Arrived {
    Message message = Message::eager;
    std::uint32_t payload_bytes = 0;
    const std::byte* slot = nullptr;      // in one of these two, or else in the staging area
    std::optional<std::uint32_t> buffer;  // a receive buffer that it holds
    std::unique_ptr<std::byte[]> aside;
  };

  void check_health() const {
    if (failure_) throw Error(*failure_);
  }
  void defer();
  void give_back_to_pool() noexcept;
  [[noreturn]] void fail(const Error& error);
  [[noreturn]] void fail_protocol(std::string_view offence);

  // Sending
  bool has_queue_room(std::uint32_t requests = 1) const noexcept {
    return posted_ - retired_ + requests <= send_depth_;
  }
  Posted& latest_post() noexcept { return posts_[(posted_ - 1) % kMaxSendDepth]; }
  bool is_eager(std::size_t payload_bytes) const noexcept;
  bool fits_inline(std::size_t payload_bytes) const noexcept;
  RemoteMemory peer_slot(std::size_t offset_bytes) const noexcept;
  std::byte* reserve_slot() noexcept;
  std::byte* reserve_source(std::size_t payload_bytes) noexcept;
  ibv_sge source_span(const void* header, std::size_t header_bytes, std::size_t payload_bytes);
  void end_source_with_latest_post(bool is_inline) noexcept;
  void post(SendRequest request);
  void post_message(Message message, std::uint32_t value, SendRequest request);
  void post_with_credit(Message message, std::size_t payload_bytes, const SendRequest& request);
  void post_control(Message message, std::uint32_t value = 0);
  void post_frame(const FrameHeader& header, std::size_t payload_bytes, const ibv_sge* zero_copy);
  void post_fragments(SendRequest request);
  void announce(const FrameHeader& header, ibv_sge source, std::byte* payload);
  bool post_next_part(Outbound& frame, Grant& grant);
  void push_grant(Grant grant);
  void push_pending();
  void retire_through(std::uint32_t index) noexcept;

  // One-sided access
  std::size_t access(ibv_wr_opcode opcode, std::byte* data, std::size_t bytes, RemoteMemory remote);
  std::size_t post_access(SendRequest request, ibv_sge span);

  // Receiving
  Arrived& place(std::uint32_t count) noexcept { return arrived_[count & (geometry_.window - 1)]; }
  void arrive(const std::byte* received, Immediate immediate);
  void take_grant(const std::byte* received);
  void take_frame(const std::byte* received, Immediate immediate);
  void take_fragment(const std::byte* received, std::uint32_t frame_bytes);
  void take_part(const std::byte* received, Immediate immediate);
  std::byte* set_aside(Arrived& frame);
  void release_oldest();
  void repost(std::uint32_t buffer, bool was_held);

  // Staging areas
  const std::byte* use_staging_slot();
  void ask_for_area();
  void take_area_message(Immediate immediate);
  void free_area_if_unused() noexcept;
  void push_area_messages();

  Endpoint& endpoint_;
  Pool& pool_;
  Dispatcher& dispatcher_;
  const Geometry geometry_;
  const std::uint32_t send_depth_;
  const int peer_;
  const Protocol protocol_;
  Registry& registry_;
  VerbsTraffic& traffic_;
  std::optional<Error> failure_;
  bool is_deferred_ = false;

  // Send requests are numbered from 0. Those below `retired_` are known to be complete.
  std::uint64_t posted_ = 0;
  std::uint64_t retired_ = 0;
  std::uint32_t unsignalled_ = 0;  // since the latest signalled one
  std::uint32_t signalled_in_flight_ = 0;
  std::uint32_t credits_;
  std::uint32_t places_used_ = 0;
  std::optional<std::uint32_t> reserved_slot_;
  std::uint32_t slots_held_ = 0;
  std::optional<Outbound> outbound_;
  // A grant that is posted after a write waits for all of it, and the two directions would take
  // turns. So a write that is granted while the peer too awaits a grant is held back: until
  // recv_into, or until the next poll.
  bool holds_write_ = false;
  std::uint64_t latest_access_ = 0;  // the `retired_` that ends it

  std::optional<std::uint32_t> arriving_;  // the receive buffer being read, unless a frame keeps it
  std::uint32_t places_arrived_ = 0;
  std::uint32_t places_released_ = 0;
  std::uint32_t missing_fragment_bytes_ = 0;
  std::uint32_t credits_owed_ = 0;
  std::optional<Grant> grant_owed_;
  std::optional<Inbound> inbound_;

  PeerAreas peer_areas_;
  std::optional<std::uint32_t> own_area_;  // that the peer has, or whose frames are still unread
  std::uint32_t staged_unread_ = 0;
  std::uint32_t misses_ = 0;  // long frames that came while the peer had no area
  std::uint64_t missing_since_ = 0;
  bool is_area_returned_ = false;
  bool owes_loan_ = false;
  bool owes_recall_ = false;
  bool owes_return_ = false;

  // The device copies an inline request as it is posted, so its source need not be pinned.
  alignas(
      kSlotPayloadOffset) std::array<std::byte, kSlotHeaderOffset + kMaxInlineBytes> inline_slot_{};
  std::array<Arrived, kMaxWindow> arrived_{};
  std::array<Posted, kMaxSendDepth> posts_{};
};

}  // namespace ringrun::detail
