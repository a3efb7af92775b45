#include "transport/messaging/matcher.hpp"

#include <algorithm>

#include "transport/messaging/tagged.hpp"

namespace ringrun::detail {
namespace {

using Stage = TaggedRequest::Stage;

void note_match(TaggedRequest& receive, const FrameHeader& header) {
  receive.stage = Stage::settled;
  receive.source = source_of(header);
  receive.tag = header.tag;
  receive.message_label = header.channel;
  receive.message_bytes = header.length_bytes;
}

}  // namespace

Matcher::~Matcher() {
  for (auto& [context, box] : mailboxes_) {
    for (UnexpectedMessage* message = box.unexpected.front(); message != nullptr;)
      pool_.give_back(*std::exchange(message, message->among_all.next));
  }
}

Matcher::Mailbox& Matcher::mailbox(std::uint64_t context) {
  if (latest_ == nullptr || latest_->first != context) look_up(context);
  return latest_->second;
}

[[gnu::noinline]] void Matcher::look_up(std::uint64_t context) {
  latest_ = &*mailboxes_.try_emplace(context).first;
}

[[gnu::noinline]] void Matcher::note_watch(int watch) { finished_watches_.push_back(watch); }

[[gnu::noinline]] void Matcher::Mailbox::add_source(int source) {
  posted.resize(source + 1);
  unexpected_from.resize(source + 1);
  sources = source + 1;
}

UnexpectedMessage* Matcher::Mailbox::oldest_message(int source, int tag) {
  if (source == kAny) return unexpected.find(tag);
  return source < sources ? unexpected_from[source].find(tag) : nullptr;
}

void Matcher::Mailbox::remove(UnexpectedMessage& message) {
  unexpected_from[source_of(message.header)].remove(message);
  unexpected.remove(message);
}

bool Matcher::Mailbox::is_empty() const {
  return unexpected.empty() && posted_for_any.empty() &&
         std::ranges::all_of(posted, &RequestQueue::empty);
}

void Matcher::post(TaggedRequest& receive) {
  Mailbox& box = mailbox(receive.context);
  if (!box.unexpected.empty() && box.serves(receive)) return;
  receive.stage = Stage::posted;
  box.receives_from(receive.source).push(receive, receive.tag, ++events_);
  ++posted_count_;
}

[[gnu::noinline, gnu::flatten]] bool Matcher::Mailbox::serves(TaggedRequest& receive) {
  if (held_messages > 0) [[unlikely]] {
    receive.stage = Stage::deferred;
    deferred.push(receive);
    return true;
  }
  UnexpectedMessage* message = oldest_message(receive.source, receive.tag);
  if (message == nullptr) return false;
  remove(*message);
  deliver(*message, receive);
  return true;
}

void Matcher::deliver(UnexpectedMessage& message, TaggedRequest& receive) {
  note_match(receive, message.header);
  receive.was_unexpected = true;
  message.origin->deliver(message, receive);
}

TaggedRequest* Matcher::claim(const FrameHeader& header) {
  Mailbox& box = mailbox(header.context);
  RequestQueue* queue = &box.receives_from(source_of(header));
  TaggedRequest* receive = queue->find(header.tag);
  TaggedRequest* wildcard = box.posted_for_any.find(header.tag);
  if (wildcard != nullptr && (receive == nullptr || wildcard->place.order < receive->place.order)) {
    receive = wildcard;
    queue = &box.posted_for_any;
  }
  if (receive == nullptr) return nullptr;
  queue->remove(*receive);
  --posted_count_;
  note_match(*receive, header);
  return receive;
}

void Matcher::keep(UnexpectedMessage& message, std::uint64_t number) {
  Mailbox& box = mailbox(message.header.context);
  const int source = source_of(message.header);
  box.unexpected_from[source].push(message, message.header.tag, number);
  box.unexpected.push(message, message.header.tag, ++events_);
}

bool Matcher::unpost(TaggedRequest& receive) {
  if (receive.stage == Stage::posted) {
    mailbox(receive.context).receives_from(receive.source).remove(receive);
    --posted_count_;
  } else if (receive.stage == Stage::deferred) {
    mailbox(receive.context).deferred.remove(receive);
  } else {
    return false;
  }
  receive.stage = Stage::settled;
  return true;
}

void Matcher::cancel(TaggedRequest& receive) {
  if (!unpost(receive)) return;
  receive.cancelled = true;
  finish(receive);
}

UnexpectedMessage* Matcher::probe(std::uint64_t context, int source, int tag) {
  Mailbox& box = mailbox(context);
  return box.held_messages == 0 ? box.oldest_message(source, tag) : nullptr;
}

void Matcher::extract(UnexpectedMessage& message) {
  mailbox(message.header.context).remove(message);
}

UnexpectedMessage* Matcher::hold(std::uint64_t context, int source, int tag, std::uint64_t number) {
  Mailbox& box = mailbox(context);
  if (source >= box.sources) return nullptr;
  UnexpectedMessage* message = box.unexpected_from[source].find(tag, number);
  if (message != nullptr) ++box.held_messages;
  return message;
}

void Matcher::let_go(std::uint64_t context) {
  Mailbox& box = mailbox(context);
  if (--box.held_messages > 0) return;
  while (!box.deferred.empty()) post(box.deferred.pop());
}

void Matcher::forget(std::uint64_t context) {
  latest_ = nullptr;
  unacknowledged_losses_.erase(context);
  for (int space = 0; space < kMessageSpaces; ++space) {
    const auto found = mailboxes_.find(context_in(MessageSpace(space), communicator_of(context)));
    // A message that nobody received may still be arriving, so it stays until the end.
    if (found != mailboxes_.end() && found->second.is_empty()) mailboxes_.erase(found);
  }
}

Matcher::Unreceived Matcher::unreceived() const {
  Unreceived all;
  for (const auto& [context, box] : mailboxes_) {
    const UnexpectedMessage* message = box.unexpected.front();
    if (message == nullptr || space_of(context) != MessageSpace::program) continue;
    if (all.count == 0 || message->among_all.order < all.oldest->among_all.order)
      all.oldest = message;
    for (; message != nullptr; message = message->among_all.next) ++all.count;
  }
  return all;
}

}  // namespace ringrun::detail
