// One peer's link. link.cpp has its beginning and end; link_send.cpp and link_receive.cpp are the
// data path, link_areas.cpp moves staging areas between peers, link_access.cpp has the reads and
// writes of one-sided communication, and link_legs.cpp carries on when a path fails.
//
// Every frame takes the next of `window` places and spends a credit, which the receiver returns
// when it releases the frame. A small frame is sent into a posted buffer. A large one is written
// into that place of the staging area which the peer has lent, and consumes a receive too. While no
// area is lent, it is sent in fragments, which the peer joins in memory that is not pinned.
//
// A frame larger than a slot is announced. The receiver grants its destination if that is
// registered, and the sender writes there; otherwise the sender cuts it into pieces. Nothing else
// is sent meanwhile, so the pieces never wait for places that later frames hold.
//
// Messages are numbered, so that they may take different legs. Each request is kept until it is
// known to have arrived.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "transport/link.hpp"
#include "transport/verbs/dispatcher.hpp"
#include "transport/verbs/leg.hpp"
#include "transport/verbs/registry.hpp"
#include "transport/verbs/transport.hpp"

namespace ringrun::detail {

class PeerPaths;

enum class Message : std::uint8_t {
  // These take a place and spend a credit.
  eager,         // a frame, in the receive buffer
  announcement,  // a direct frame's header and size, likewise
  staged,        // a frame, in the staging slot
  fragment,      // a part of a frame. Each gives the whole size, and only the last spends a credit
  staged_piece,  // a part of a direct frame, in the staging slot
  sent_piece,    // the same, in the receive buffer
  written_part,  // a write of a direct frame into its granted destination, if legs may differ
  written,       // the last such write
  // These spend none.
  grant,
  credit,
  loan,      // of the staging area with this number
  recall,    // of the area that was lent
  returned,  // it will not be written again
};

// The 32 bits that travel with every message.
struct Immediate {
  // Over twice the messages that can be on their way. A frame's fragments share a number.
  static constexpr std::uint32_t kNumbers = 64;

  Message message;
  std::uint32_t credits;
  std::uint32_t number;
  std::uint32_t value;  // the bytes of the payload, or the area of a loan

  static_assert(kMaxWindow < 1 << 5);
  std::uint32_t pack() const noexcept {
    return static_cast<std::uint32_t>(message) << 28 | credits << 23 | number % kNumbers << 17 |
           value;
  }
  static Immediate unpack(std::uint32_t bits) noexcept {
    return {static_cast<Message>(bits >> 28), bits >> 23 & 31, (bits >> 17) % kNumbers,
            bits & 0x1ffff};
  }
};

// Where a direct frame goes. With no address, it goes in pieces.
using Grant = ExposedMemory;

// The peer's staging areas, of which this end may write one at a time.
struct PeerAreas {
  ExposedMemory first;
  std::uint32_t count;
  std::size_t area_bytes;
  std::optional<std::uint32_t> lent;
};

struct LinkTerms {
  std::uint32_t index;
  Geometry geometry;  // no larger than either end's
  std::uint32_t inline_bytes;
  std::optional<std::uint32_t> own_area;  // that the peer may write from the start
  PeerAreas peer_areas;
};

class VerbsLink final : public Link, public RemoteAccess {
 public:
  // All that it is given by reference, but the terms, must outlive it.
  VerbsLink(const LinkTerms& terms, int peer, Protocol protocol, PeerPaths& paths, Pool& pool,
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
  bool drained() const noexcept override {
    return !outbound_ && (send_room_ > 0 || retired_ == posted_ || is_closed_);
  }
  void close() noexcept override;

  std::size_t write(const std::byte* data, std::size_t bytes,
                    const ExposedMemory& destination) override;
  std::size_t read(std::byte* data, std::size_t bytes, const ExposedMemory& source) override;
  std::uint64_t ticket() const noexcept override { return latest_access_; }
  bool has_ended(std::uint64_t ticket) const noexcept override { return retired_ >= ticket; }

  std::uint32_t index() const noexcept { return index_; }
  std::uint32_t inline_bytes() const noexcept { return inline_bytes_; }
  std::optional<std::uint32_t> own_area() const noexcept { return own_area_; }

  // For the dispatcher. These two throw the link's first failure, once.
  void complete(std::size_t rail, const ibv_wc& completion);
  bool resume();  // returns whether anything moved

  // For the dispatcher and its tasks. These post nothing, and leave the work to resume().
  void take_leg(std::shared_ptr<Leg> leg);
  void open_leg(std::size_t rail);
  void drain_leg(std::size_t rail, bool is_peer_drained);
  bool break_leg(std::size_t rail, std::string failure, bool lost_port = false);
  bool leave_rail(std::size_t rail, const std::string& why);  // its port has gone down
  void settle_leg(std::size_t rail, std::uint32_t messages_arrived);
  void doom(const Error& error);

 private:
  struct Outbound {  // the direct frame being sent
    ibv_sge rest;
    std::uint32_t bytes;
    bool is_granted = false;
  };

  struct Inbound {  // the direct frame being received
    FrameHeader header;
    std::byte* destination;
    std::size_t bytes;
    std::size_t missing_bytes;
    bool in_pieces;
  };

  struct Posted {  // a request, with all that it takes to send it again, and what ends with it
    enum class Fate : std::uint8_t { unknown, done, lost };

    // The device copies an inline request as it is posted, so its source need not be pinned.
    alignas(
        kSlotPayloadOffset) std::array<std::byte, kSlotHeaderOffset + kMaxInlineBytes> inline_slot;
    SendRequest request;
    std::array<ibv_sge, 2> spans;
    const RemoteKeys* remote_keys = nullptr;
    Fate fate = Fate::unknown;
    bool ends_zero_copy_send = false;
    std::optional<std::uint32_t> slot;
    std::byte* landing = nullptr;  // where a read into that slot is copied
    RemoteKeys window_keys;
  };

  struct ReceiveBuffer {
    ReceiveQueue* queue;
    std::uint32_t index;
  };

  struct Arrived {
    Message message = Message::eager;
    std::uint32_t payload_bytes = 0;
    const std::byte* slot = nullptr;  // in one of these two, or else in the staging area
    std::optional<ReceiveBuffer> buffer;
    std::unique_ptr<std::byte[]> aside;
  };

  struct Early {  // a message that overtook another, by a different leg
    Immediate immediate;
    std::vector<std::byte> received;
  };

  void check_health() const {
    if (failure_) throw Error(*failure_);
  }
  void defer();
  void give_back_to_pool() noexcept;
  [[noreturn]] void fail(const Error& error);
  [[noreturn]] void fail_protocol(std::string_view offence);

  // Legs
  void take_completion(Leg& leg, const ibv_wc& completion);
  void take_failure(Leg& leg, const ibv_wc& completion);
  void tend_legs();
  void tend_legs_soon();
  void close_leg(Leg& leg);
  void destroy(Leg& leg);
  void discard(Leg& leg) noexcept;
  bool holds_up_link(const Leg& leg) const noexcept;
  bool reopen() noexcept;

  // Sending
  bool has_queue_room(std::uint32_t requests = 1) const noexcept {
    return posted_ - retired_ + requests <= send_room_;
  }
  Posted& post_at(std::uint64_t number) noexcept { return posts_[number & (send_depth_ - 1)]; }
  Posted& latest_post() noexcept { return post_at(posted_ - 1); }
  bool is_eager(std::size_t payload_bytes) const noexcept;
  bool fits_inline(std::size_t payload_bytes) const noexcept;
  RemoteMemory peer_slot(std::size_t offset_bytes) const noexcept;
  std::byte* reserve_slot() noexcept;
  std::byte* reserve_source(std::size_t payload_bytes) noexcept;
  ibv_sge source_span(const void* header, std::size_t header_bytes, std::size_t payload_bytes);
  void end_source_with_latest_post(bool is_inline) noexcept;
  Leg& next_leg(std::size_t payload_bytes = 0) noexcept;
  void post(Leg& leg, SendRequest& request, const RemoteKeys* remote_keys = nullptr);
  void transmit(Leg& leg, SendRequest& request, const RemoteKeys* remote_keys,
                std::uint64_t number);
  void change_keys(const SendRequest& request, std::size_t rail);
  void post_message(Leg& leg, Message message, std::uint32_t value, SendRequest request);
  void post_with_credit(Leg& leg, Message message, std::size_t payload_bytes,
                        const SendRequest& request);
  void post_control(Message message, std::uint32_t value = 0);
  void post_frame(const FrameHeader& header, std::size_t payload_bytes, const ibv_sge* zero_copy);
  void post_fragments(Leg& leg, SendRequest request);
  void announce(const FrameHeader& header, ibv_sge source, std::byte* payload);
  std::uint32_t part_bytes(const Outbound& frame) const noexcept;
  bool post_next_part(Outbound& frame);
  void push_grant(const Grant& grant);
  void push_pending();
  void retire_through(Leg& leg, std::uint32_t index) noexcept;
  void retire_done() noexcept;

  // One-sided access
  std::size_t access(ibv_wr_opcode opcode, std::byte* data, std::size_t bytes,
                     const ExposedMemory& remote);
  bool is_access_leg_bound() const noexcept;
  Leg& choose_access_leg() noexcept;
  std::size_t post_access(SendRequest request, ibv_sge span, const RemoteKeys& keys);

  // Receiving
  Arrived& place(std::uint32_t count) noexcept { return arrived_[count & (geometry_.window - 1)]; }
  void keep_early(const std::byte* received, const ibv_wc& completion, Immediate immediate);
  void take_early();
  void arrive(const std::byte* received, Immediate immediate);
  void take_grant(const std::byte* received);
  void take_frame(const std::byte* received, Immediate immediate);
  void take_fragment(const std::byte* received, std::uint32_t frame_bytes);
  void take_part(const std::byte* received, Immediate immediate);
  std::byte* set_aside(Arrived& frame);
  void release_oldest();
  void repost(ReceiveBuffer buffer, bool was_held);

  // Staging areas
  const std::byte* use_staging_slot();
  void ask_for_area();
  void take_area_message(Immediate immediate);
  void free_area_if_unused() noexcept;
  void push_area_messages();

  PeerPaths& paths_;
  Pool& pool_;
  Dispatcher& dispatcher_;
  const Geometry geometry_;
  const std::uint32_t index_;
  const std::uint32_t send_depth_;  // a power of two
  const std::uint32_t inline_bytes_;
  const std::uint32_t max_message_bytes_;
  const bool has_many_paths_;
  const int peer_;
  const Protocol protocol_;
  Registry& registry_;
  VerbsTraffic& traffic_;
  std::optional<Error> failure_;
  bool is_closed_ = false;
  bool is_deferred_ = false;

  std::array<std::shared_ptr<Leg>, kMaxRails> legs_;  // by rail
  // These hold only while there is room to send. Short frames take the first.
  std::array<Leg*, kMaxRails> stripes_{};
  std::size_t stripe_count_ = 0;
  std::uint32_t send_room_ = 0;  // the depth, or 0 while nothing may be posted
  bool have_legs_changed_ = false;
  std::optional<Error> doom_;
  Leg* last_leg_ = nullptr;  // that was destroyed, and what is left of its completions
  std::vector<ibv_wc> last_completions_;
  std::vector<std::unique_ptr<ReceiveQueue>> old_receives_;  // of legs whose frames were unread

  // Send requests are numbered from 0. Those below `retired_` are known to be complete.
  std::uint64_t posted_ = 0;
  std::uint64_t retired_ = 0;
  std::uint32_t messages_posted_ = 0;
  std::uint32_t credits_;
  std::uint32_t places_used_ = 0;
  std::optional<std::uint32_t> reserved_slot_;
  std::uint32_t slots_held_ = 0;
  std::optional<Outbound> outbound_;
  Grant grant_;  // the next one comes only when all that was written for this one has arrived
  // A grant that is posted after a write waits for all of it, and the two directions would take
  // turns. So a write that is granted while the peer too awaits a grant is held back: until
  // recv_into, or until the next poll.
  bool holds_write_ = false;
  std::uint64_t latest_access_ = 0;  // the `retired_` that ends it
  // Reads and plain writes have no number, so only their leg orders them.
  Leg* access_leg_ = nullptr;
  bool follows_write_ = false;     // the next message must take that leg
  bool has_unread_write_ = false;  // that no later read shows to be in memory

  std::uint32_t messages_arrived_ = 0;
  std::vector<Early> early_;
  std::optional<ReceiveBuffer> arriving_;  // the receive buffer being read, unless a frame keeps it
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

  std::array<Arrived, kMaxWindow> arrived_{};
  std::vector<Posted> posts_;
};

}  // namespace ringrun::detail
