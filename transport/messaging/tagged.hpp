// Tagged messages to and from one peer.
//
// A short message is sent at once while the peer's budget lasts. Any other is announced, and moves
// when a receive has matched it and sent a grant. Both kinds begin in the order of their sends.
#pragma once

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

  void send(TaggedRequest& request);
  bool has_sends() const noexcept {
    return !waiting_.empty() || !granted_.empty() || !completing_.empty();
  }
  void push_sends();

  // Takes the link's oldest frame, which is of a tagged kind. It declines only a message that no
  // receive matches, and only if `keeps_unexpected` is false.
  bool take(const Frame& frame, Arrival arrival, bool keeps_unexpected);
  // A receive has matched a message that was kept.
  void deliver(UnexpectedMessage& message, TaggedRequest& receive);

 private:
  // The eager message that is arriving: into a buffer if it is unexpected, else into its receive.
  struct Inbound {
    TaggedRequest* receive = nullptr;
    UnexpectedMessage* unexpected = nullptr;
    std::size_t arrived_bytes = 0;
    std::size_t message_bytes = 0;
  };

  bool begin_send(TaggedRequest& request);
  bool push_payload(TaggedRequest& request, FrameHeader&& header, FrameKind rest_kind);
  void await_completion(TaggedRequest& request);
  void take_grant(const FrameHeader& header);

  bool begin_receive(const FrameHeader& header, bool keeps_unexpected);
  void grant(const FrameHeader& announcement, TaggedRequest& receive);
  bool land(const Frame& frame, Arrival arrival, std::byte* buffer, std::size_t buffer_bytes,
            std::size_t offset_bytes);
  void take_eager_bytes(const Frame& frame, Arrival arrival);
  void take_granted_bytes(const Frame& frame, Arrival arrival);
  void complete_eager(TaggedRequest& receive, UnexpectedMessage* unexpected);

  Peer& peer_;
  Matcher& matcher_;
  UnexpectedPool& pool_;

  Queue<TaggedRequest> waiting_;     // in order; only the first may be partly sent
  Queue<TaggedRequest> announced_;   // waiting for a grant
  Queue<TaggedRequest> granted_;     // being sent
  Queue<TaggedRequest> completing_;  // sent, but the link may still read their buffers
  std::size_t budget_spent_bytes_ = 0;
  std::uint32_t announcements_ = 0;

  Inbound inbound_;
  Queue<TaggedRequest> expecting_;      // receives that have sent a grant
  UnexpectedMessage* spill_ = nullptr;  // for a direct frame that overruns its receive's buffer
  std::size_t credit_owed_bytes_ = 0;
};

}  // namespace ringrun::detail
