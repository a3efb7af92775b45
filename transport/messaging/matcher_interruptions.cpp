// What a lost rank or a revocation does to receives that wait and messages that are unexpected.
#include "transport/messaging/matcher.hpp"
#include "transport/messaging/tagged.hpp"

namespace ringrun::detail {

std::vector<TaggedRequest*> Matcher::Mailbox::receives() const {
  std::vector<TaggedRequest*> all;
  const auto add_from = [&all](TaggedRequest* next) {
    for (; next != nullptr; next = next->place.next) all.push_back(next);
  };
  for (const RequestQueue& queue : posted) add_from(queue.front());
  add_from(posted_for_any.front());
  add_from(deferred.front());
  return all;
}

void Matcher::interrupt(TaggedRequest& request, Interruption why) {
  request.stage = TaggedRequest::Stage::settled;
  request.is_interrupted = true;
  request.peer = why.lost_rank();
  request.message_bytes = 0;
  if (request.packer != nullptr) request.packer->finish();
  finish(request);
}

void Matcher::withdraw(TaggedRequest& receive, Interruption why) {
  if (unpost(receive)) interrupt(receive, why);
}

void Matcher::withdraw_receives_from(int lost_rank) {
  for (const auto& [context, box] : mailboxes_) {
    for (TaggedRequest* receive : box.receives()) {
      if (receive->peer == lost_rank) withdraw(*receive, Interruption::loss_of(lost_rank));
    }
  }
}

void Matcher::close(std::uint64_t context, Interruption why) {
  closed_[context] = why;
  const auto found = mailboxes_.find(context);
  if (found == mailboxes_.end()) return;
  for (TaggedRequest* receive : found->second.receives()) withdraw(*receive, why);
  for (UnexpectedMessage* next = found->second.unexpected.front(); next != nullptr;) {
    UnexpectedMessage& message = *std::exchange(next, next->among_all.next);
    message.origin->drop(message);
  }
}

Interruption Matcher::why_closed(std::uint64_t context) const {
  const auto found = closed_.find(context);
  return found != closed_.end() ? found->second : Interruption{};
}

void Matcher::set_unacknowledged_loss(std::uint64_t context, Interruption loss) {
  unacknowledged_losses_[context] = loss;
  for (TaggedRequest* receive : mailbox(context).receives()) {
    if (receive->source == kAny) heed_unacknowledged_loss(*receive, loss);
  }
}

Interruption Matcher::unacknowledged_loss(std::uint64_t context) const {
  const auto found = unacknowledged_losses_.find(context);
  return found != unacknowledged_losses_.end() ? found->second : Interruption{};
}

void Matcher::heed_unacknowledged_loss(TaggedRequest& receive, Interruption loss) {
  if (receive.outlasts_losses) {
    receive.has_unacknowledged_loss = static_cast<bool>(loss);
  } else if (loss) {
    withdraw(receive, loss);
  }
}

}  // namespace ringrun::detail
