// Cancelling a send. Only the receiver knows whether a message is still unmatched, but the sender
// cannot wait for ever for a receiver that computes. So the receiver holds the message and answers,
// and the sender has the last word.
#include <utility>

#include "transport/messaging/peer.hpp"

namespace ringrun::detail {

bool TaggedEndpoint::retract(TaggedRequest& send) {
  using enum TaggedRequest::Stage;
  if (send.stage == queued && send.moved_bytes == 0) {
    waiting_.remove(send);
    send.stage = settled;
    send.cancelled = true;
    matcher_.finish(send);
    peer_.note_movement();
  }
  // A peer that has not answered the last question would not answer this one.
  if ((send.stage != announced && send.stage != sent) || retraction_ != Retraction::none)
    return false;
  retraction_ = Retraction::asked;
  peer_.send_control({.kind = kRetractFrame,
                      .tag = send.tag,
                      .context = send.context,
                      .signature = static_cast<std::uint64_t>(send.source),
                      .length_bytes = send.number});
  peer_.link()->stretch();  // starts the link's clock, in case the verdict finds no room
  return true;
}

void TaggedEndpoint::take_retraction(const FrameHeader& header) {
  if (held_ != nullptr) peer_.refuse_frame(header);
  held_ = matcher_.hold(header.context, source_of(header), header.tag, header.length_bytes);
  peer_.send_control({.kind = kRetractAnswerFrame, .flags = held_ != nullptr});
}

void TaggedEndpoint::take_retraction_answer(const FrameHeader& header) {
  if (retraction_ == Retraction::given_up) {
    retraction_ = Retraction::none;
  } else {
    retraction_ = header.flags != 0 ? Retraction::agreed : Retraction::too_late;
  }
}

void TaggedEndpoint::settle_retraction(TaggedRequest& send) {
  const bool is_agreed = retraction_ == Retraction::agreed;
  retraction_ = awaits_answer() ? Retraction::given_up : Retraction::none;
  // The peer defers its receives until it has the verdict, and this rank may make no further call.
  if (retraction_ == Retraction::given_up) peer_.link()->stretch();
  peer_.send_control({.kind = kRetractVerdictFrame, .flags = is_agreed});
  peer_.note_movement();
  if (!is_agreed) return;
  send.cancelled = true;
  if (std::exchange(send.stage, TaggedRequest::Stage::settled) != TaggedRequest::Stage::announced)
    return;
  announced_.remove(send);
  matcher_.finish(send);
}

void TaggedEndpoint::take_retraction_verdict(const FrameHeader& header) {
  if (held_ == nullptr) return;
  UnexpectedMessage& message = *std::exchange(held_, nullptr);
  const std::uint64_t context = message.header.context;
  if (header.flags != 0) {
    matcher_.extract(message);
    message.header.kind == kAnnounceFrame ? pool_.give_back(message) : discard(message);
  }
  matcher_.let_go(context);
}

}  // namespace ringrun::detail
