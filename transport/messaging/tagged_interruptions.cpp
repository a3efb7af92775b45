// What a lost peer or a closed context does to the messages of one link.
//
// A message whose bytes have begun to move between two living ranks goes on to its end. So no
// request ends while a link still uses its buffer, and the link stays in step for other contexts.
#include "transport/messaging/peer.hpp"

namespace ringrun::detail {

void TaggedEndpoint::withdraw_transfers() {
  const auto withdraw_from = [this](auto& queue) {
    for (TaggedRequest* next = queue.front(); next != nullptr;) {
      TaggedRequest& transfer = *std::exchange(next, next->place.next);
      const Interruption why = matcher_.why_closed(transfer.context);
      if (!why || transfer.moved_bytes > 0) continue;
      has_withdrawn_sends_ = true;
      queue.remove(transfer);
      matcher_.interrupt(transfer, why);
    }
  };
  withdraw_from(waiting_);
  withdraw_from(announced_);
  withdraw_from(refused_);
}

// The peer matched the message before it knew. An empty frame in place of the bytes tells it.
void TaggedEndpoint::refuse_grant() {
  while (!refusals_.empty() && refusals_.front().done) refusals_.pop_front();
  granted_.push(refusals_.emplace_back());
  peer_.activate();
}

// The reason for a refusal may not have reached this rank yet. The receive then waits for it, or
// its caller could pass on what it never got, in a context that is still open here.
void TaggedEndpoint::interrupt_granted_receive(TaggedRequest& receive) {
  const Interruption why =
      peer_.is_lost() ? Interruption::loss_of(peer_.rank()) : matcher_.why_closed(receive.context);
  if (why) return matcher_.interrupt(receive, why);
  refused_.push(receive);
}

void TaggedEndpoint::drop(UnexpectedMessage& message) {
  if (&message == held_) return;
  matcher_.extract(message);
  if (&message == inbound_.unexpected) {
    drops_inbound_ = true;
  } else if (message.header.kind == kAnnounceFrame) {
    pool_.give_back(message);
  } else {
    discard(message);
  }
}

void TaggedEndpoint::lose_peer() {
  const Interruption why = Interruption::loss_of(peer_.rank());
  const auto interrupt_all = [&](auto& queue) {
    while (TaggedRequest* request = queue.front()) {
      queue.remove(*request);
      matcher_.interrupt(*request, why);
    }
  };
  interrupt_all(waiting_);
  interrupt_all(announced_);
  interrupt_all(granted_);
  interrupt_all(completing_);
  interrupt_all(expecting_);
  interrupt_all(refused_);
  if (awaits_answer()) retraction_ = Retraction::too_late;

  const Inbound partial = std::exchange(inbound_, {});
  if (partial.receive != nullptr) matcher_.interrupt(*partial.receive, why);
  if (partial.unexpected != nullptr && (partial.receive != nullptr || drops_inbound_)) {
    pool_.give_back(*partial.unexpected);
  } else if (partial.unexpected != nullptr) {
    // A probe may have shown it. Like any announcement of this peer's, it fails its receive.
    partial.unexpected->header.kind = kAnnounceFrame;
  }
  if (spill_ != nullptr) pool_.give_back(*std::exchange(spill_, nullptr));
  if (held_ != nullptr) matcher_.let_go(std::exchange(held_, nullptr)->header.context);
  pool_.repay(std::exchange(lent_bytes_, 0));
}

}  // namespace ringrun::detail
