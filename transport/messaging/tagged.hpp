// Tagged messages to and from one peer.
//
// A short message is sent at once while the peer's budget lasts. Any other is announced, and moves
// when a receive has matched it and sent a grant. Both kinds begin in the order of their sends.
// When the budget is spent, a sender of small messages asks for a loan before it announces them.
#pragma once

#include <list>

#include "transport/messaging/frames.hpp"
#include "transport/messaging/matcher.hpp"

namespace ringrun::detail {

class Peer;

class TaggedEndpoint {
 public:
  TaggedEndpoint(Peer& peer, Matcher& matcher, UnexpectedPool& pool)
      : peer_(peer), matcher_(matcher), pool_(pool) {}
  TaggedEndpoint(const TaggedEndpoint&) = delete;
  TaggedEndpoint& operator=(const TaggedEndpoint&) = delete;
  ~TaggedEndpoint();

  Peer& peer() const noexcept { return peer_; }

  void send(TaggedRequest& request);
  // Receives that wait for their packers count too.
  bool has_sends() const noexcept {
    return !waiting_.empty() || !granted_.empty() || !completing_.empty() || !delayed_.empty();
  }
  void push_sends();
  // Whether the link may be reading the send's buffer. If not, its `data` may be changed to a copy.
  bool is_reading(const TaggedRequest& send) const noexcept;

  // Cancels a send if no receive has matched it. If retract() returns true, it has asked the peer,
  // and settle_retraction() must follow soon. That cancels the send only if the peer has agreed by
  // then, so the caller chooses how long to wait for the answer.
  bool retract(TaggedRequest& send);
  bool awaits_answer() const noexcept { return retraction_ == Retraction::asked; }
  void settle_retraction(TaggedRequest& send);

  // Takes the link's oldest frame, which is of a tagged kind. It declines only a message that no
  // receive matches, and only if `keeps_unexpected` is false.
  bool take(const Frame& frame, Arrival arrival, bool keeps_unexpected);
  // A receive has matched a message that was kept.
  void deliver(UnexpectedMessage& message, TaggedRequest& receive);

  // These three are in tagged_interruptions.cpp.
  // Interrupts the transfers of closed contexts, except those whose bytes have begun to move.
  void withdraw_transfers();
  // For an unexpected message of a closed context.
  void drop(UnexpectedMessage& message);
  // Interrupts all that needs the peer, whose link is closed. Its whole messages stay.
  void lose_peer();

 private:
  enum class Loan : std::uint8_t { possible, asked, refused };
  enum class Retraction : std::uint8_t { none, asked, agreed, too_late, given_up };

  // The eager message that is arriving: into a buffer if it is unexpected, else into its receive.
  struct Inbound {
    TaggedRequest* receive = nullptr;
    UnexpectedMessage* unexpected = nullptr;
    std::size_t arrived_bytes = 0;
    std::size_t message_bytes = 0;
  };

  // tagged_send.cpp
  bool open(TaggedRequest& request);
  bool announce(TaggedRequest& request);
  void follow_up(TaggedRequest& request);
  bool push_payload(TaggedRequest& request, FrameHeader&& header, FrameKind rest_kind);
  bool push_packed(TaggedRequest& request, FrameHeader header, FrameKind rest_kind);
  bool push_in_place(TaggedRequest& request);
  void await_completion(TaggedRequest& request);
  TaggedRequest* take_announced(const FrameHeader& grant);  // null if it was withdrawn
  void take_grant(const FrameHeader& header);
  void take_credit(const FrameHeader& header);
  bool send_to_own_receive(TaggedRequest& send);
  void copy_locally(TaggedRequest& send, TaggedRequest& receive);

  // tagged_receive.cpp
  void take_control(const FrameHeader& header);
  bool begin_receive(const FrameHeader& header, bool keeps_unexpected);
  UnexpectedMessage& keep(const FrameHeader& header, std::size_t capacity_bytes);
  void grant(std::uint64_t number, TaggedRequest& receive);
  bool land(const Frame& frame, Arrival arrival, std::byte* buffer, std::size_t buffer_bytes,
            std::size_t offset_bytes);
  bool land(const Frame& frame, Arrival arrival, TaggedRequest& receive, std::size_t offset_bytes);
  bool land_packed(const Frame& frame, Arrival arrival, TaggedRequest& receive,
                   std::size_t offset_bytes);
  void take_eager_bytes(const Frame& frame, Arrival arrival);
  void take_granted_bytes(const Frame& frame, Arrival arrival);
  void end_receive(TaggedRequest& receive);
  bool must_delay(TaggedRequest& receive);
  void resume_delayed();
  void complete_eager(TaggedRequest& receive, UnexpectedMessage* unexpected);
  void discard(UnexpectedMessage& eager);
  void owe_credit(std::size_t message_bytes);
  void send_credit();
  void answer_loan_request();

  // tagged_retract.cpp
  void take_retraction(const FrameHeader& header);
  void take_retraction_answer(const FrameHeader& header);
  void take_retraction_verdict(const FrameHeader& header);

  // tagged_interruptions.cpp
  void refuse_grant();
  void interrupt_granted_receive(TaggedRequest& receive);

  Peer& peer_;
  Matcher& matcher_;
  UnexpectedPool& pool_;

  RequestList waiting_;     // in order; only the first may be partly sent
  RequestQueue announced_;  // waiting for a grant
  RequestList granted_;     // being sent
  RequestList completing_;  // sent, but the link may still read their buffers
  std::uint64_t messages_opened_ = 0;
  std::ptrdiff_t budget_spent_bytes_ = 0;  // less what the peer has lent
  Loan loan_ = Loan::possible;
  Retraction retraction_ = Retraction::none;
  bool has_withdrawn_sends_ = false;
  // Empty sends that answer the grants of withdrawn ones, in their turn among `granted_`.
  std::list<TaggedRequest> refusals_;

  Inbound inbound_;
  bool drops_inbound_ = false;  // it is unexpected, and in no mailbox
  std::uint64_t messages_arrived_ = 0;
  RequestList delayed_;    // receives whose packers are not ready: ungranted, or else all but done
  RequestList expecting_;  // receives that have sent a grant
  RequestList refused_;    // and have been refused, until their context is closed
  // For a direct frame that overruns its receive's buffer, or that is to be unpacked.
  UnexpectedMessage* spill_ = nullptr;
  bool lands_in_place_ = false;  // the direct frame that is arriving does, in spite of a packer
  UnexpectedMessage* held_ = nullptr;  // the peer may retract it
  std::size_t credit_owed_bytes_ = 0;
  std::size_t kept_bytes_ = 0;  // what the eager messages that are unexpected were charged
  std::size_t lent_bytes_ = 0;
};

}  // namespace ringrun::detail
