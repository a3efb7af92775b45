#include "transport/messaging/matcher.hpp"

#include "transport/messaging/tagged.hpp"

namespace ringrun::detail {
namespace {

bool fits(int source, int tag, const FrameHeader& header) {
  return (source == kAny || source == source_of(header)) && (tag == kAny || tag == header.tag);
}

void note_match(Transfer& receive, const FrameHeader& header) {
  receive.source = source_of(header);
  receive.tag = header.tag;
  receive.message_bytes = header.length_bytes;
}

}  // namespace

Matcher::~Matcher() {
  for (auto& entry : mailboxes_) pool_.give_back(entry.second.unexpected);
}

Matcher::Mailbox& Matcher::mailbox(std::uint64_t context) {
  if (latest_ == nullptr || latest_->first != context) look_up(context);
  return latest_->second;
}

[[gnu::noinline]] void Matcher::look_up(std::uint64_t context) {
  latest_ = &*mailboxes_.try_emplace(context).first;
}

void Matcher::post(Transfer& receive) {
  Mailbox& box = mailbox(receive.context);
  Parcel* message = box.unexpected.take([&receive](const Parcel& parcel) {
    return fits(receive.source, receive.tag, parcel.header);
  });
  if (message == nullptr) {
    box.posted.push(receive);
    ++posted_count_;
    return;
  }
  note_match(receive, message->header);
  message->origin->deliver(*message, receive);
}

Transfer* Matcher::claim(const FrameHeader& header) {
  Transfer* receive = mailbox(header.context).posted.take([&header](const Transfer& posted) {
    return fits(posted.source, posted.tag, header);
  });
  if (receive != nullptr) {
    note_match(*receive, header);
    --posted_count_;
  }
  return receive;
}

void Matcher::cancel(Transfer& receive) {
  const auto is_it = [&receive](const Transfer& posted) { return &posted == &receive; };
  if (mailbox(receive.context).posted.take(is_it) == nullptr) return;
  --posted_count_;
  receive.done = receive.cancelled = true;
}

const Parcel* Matcher::probe(std::uint64_t context, int source, int tag) {
  return mailbox(context).unexpected.find(
      [=](const Parcel& parcel) { return fits(source, tag, parcel.header); });
}

void Matcher::forget(std::uint64_t context) {
  // A message that nobody received may still be arriving, so it stays until the end.
  const Mailbox& box = mailbox(context);
  if (!box.posted.empty() || !box.unexpected.empty()) return;
  latest_ = nullptr;
  mailboxes_.erase(context);
}

}  // namespace ringrun::detail
