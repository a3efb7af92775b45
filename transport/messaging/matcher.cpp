#include "transport/messaging/matcher.hpp"

#include <algorithm>

#include "transport/messaging/tagged.hpp"

namespace ringrun::detail {
namespace {

bool fits(int tag, const FrameHeader& header) { return tag == kAny || tag == header.tag; }

void note_match(TaggedRequest& receive, const FrameHeader& header) {
  receive.source = source_of(header);
  receive.tag = header.tag;
  receive.message_bytes = header.length_bytes;
}

}  // namespace

Matcher::~Matcher() {
  for (auto& entry : mailboxes_) {
    for (Queue<UnexpectedMessage>& messages : entry.second.unexpected) pool_.give_back(messages);
  }
}

Matcher::Mailbox& Matcher::mailbox(std::uint64_t context) {
  if (latest_ == nullptr || latest_->first != context) look_up(context);
  return latest_->second;
}

[[gnu::noinline]] void Matcher::look_up(std::uint64_t context) {
  latest_ = &*mailboxes_.try_emplace(context).first;
}

UnexpectedMessage* Matcher::Mailbox::oldest_message(int source, int tag) const {
  if (unexpected_count == 0) return nullptr;
  const auto has_tag = [tag](const UnexpectedMessage& message) {
    return fits(tag, message.header);
  };
  if (source != kAny)
    return source < std::ssize(unexpected) ? unexpected[source].find(has_tag) : nullptr;
  UnexpectedMessage* oldest = nullptr;
  for (const Queue<UnexpectedMessage>& messages : unexpected) {
    UnexpectedMessage* first = messages.find(has_tag);
    if (first != nullptr && (oldest == nullptr || first->arrival < oldest->arrival)) oldest = first;
  }
  return oldest;
}

void Matcher::post(TaggedRequest& receive) {
  Mailbox& box = mailbox(receive.context);
  UnexpectedMessage* message = box.oldest_message(receive.source, receive.tag);
  if (message == nullptr) {
    receive.ticket = ++events_;
    box.receives_from(receive.source).push(receive);
    ++posted_count_;
    return;
  }
  box.unexpected[source_of(message->header)].remove(*message);
  --box.unexpected_count;
  note_match(receive, message->header);
  message->origin->deliver(*message, receive);
}

TaggedRequest* Matcher::claim(const FrameHeader& header) {
  Mailbox& box = mailbox(header.context);
  const auto has_tag = [&header](const TaggedRequest& posted) { return fits(posted.tag, header); };
  TaggedRequest* receive = box.receives_from(source_of(header)).find(has_tag);
  TaggedRequest* wildcard = box.posted_for_any.find(has_tag);
  if (receive == nullptr || (wildcard != nullptr && wildcard->ticket < receive->ticket))
    receive = wildcard;
  if (receive == nullptr) return nullptr;
  box.receives_from(receive->source).remove(*receive);
  --posted_count_;
  note_match(*receive, header);
  return receive;
}

void Matcher::keep(UnexpectedMessage& message) {
  Mailbox& box = mailbox(message.header.context);
  const int source = source_of(message.header);
  if (source >= std::ssize(box.unexpected)) box.unexpected.resize(source + 1);
  message.arrival = ++events_;
  box.unexpected[source].push(message);
  ++box.unexpected_count;
}

void Matcher::cancel(TaggedRequest& receive) {
  if (!mailbox(receive.context).receives_from(receive.source).remove(receive)) return;
  --posted_count_;
  receive.done = receive.cancelled = true;
}

const UnexpectedMessage* Matcher::probe(std::uint64_t context, int source, int tag) {
  return mailbox(context).oldest_message(source, tag);
}

void Matcher::forget(std::uint64_t context) {
  // A message that nobody received may still be arriving, so it stays until the end.
  const Mailbox& box = mailbox(context);
  if (box.unexpected_count != 0 || !box.posted_for_any.empty() ||
      !std::ranges::all_of(box.posted, &Queue<TaggedRequest>::empty))
    return;
  latest_ = nullptr;
  mailboxes_.erase(context);
}

}  // namespace ringrun::detail
