#include <algorithm>
#include <utility>

#include "base/copy.hpp"
#include "transport/messaging/peer.hpp"

namespace ringrun::detail {

TaggedEndpoint::~TaggedEndpoint() {
  if (spill_ != nullptr) pool_.give_back(*spill_);
  if (inbound_.unexpected != nullptr && inbound_.receive != nullptr)
    pool_.give_back(*inbound_.unexpected);
}

bool TaggedEndpoint::take(const Frame& frame, Arrival arrival, bool keeps_unexpected) {
  const FrameHeader& header = frame.header;
  const bool is_arriving = inbound_.receive != nullptr || inbound_.unexpected != nullptr;
  switch (header.kind) {
    case kMessageFrame:
      if (!is_arriving && !begin_receive(header, keeps_unexpected)) return false;
      take_eager_bytes(frame, arrival);
      return true;
    case kMessageRestFrame:
      if (!is_arriving) peer_.refuse_frame(header);
      take_eager_bytes(frame, arrival);
      return true;
    case kGrantedFrame:
      if (expecting_.empty()) peer_.refuse_frame(header);
      take_granted_bytes(frame, arrival);
      return true;
    case kAnnounceFrame:
      if (TaggedRequest* receive = matcher_.claim(header)) {
        grant(header, *receive);
      } else {
        UnexpectedMessage& announcement = pool_.take(header, 0);
        announcement.origin = this;
        matcher_.keep(announcement);
      }
      break;
    case kGrantFrame: take_grant(header); break;
    case kMessageCreditFrame: budget_spent_bytes_ -= header.length_bytes; break;
    default: peer_.refuse_frame(header);
  }
  peer_.link()->release();
  return true;
}

bool TaggedEndpoint::begin_receive(const FrameHeader& header, bool keeps_unexpected) {
  inbound_ = {.receive = matcher_.claim(header), .message_bytes = header.length_bytes};
  if (inbound_.receive != nullptr) return true;
  if (!keeps_unexpected) return false;
  inbound_.unexpected = &pool_.take(header, header.length_bytes);
  inbound_.unexpected->origin = this;
  matcher_.keep(*inbound_.unexpected);
  return true;
}

// Puts what fits of a frame at an offset in the buffer. Returns false while it is on its way.
bool TaggedEndpoint::land(const Frame& frame, Arrival arrival, std::byte* buffer,
                          std::size_t buffer_bytes, std::size_t offset_bytes) {
  offset_bytes = std::min(offset_bytes, buffer_bytes);
  std::byte* destination = buffer + offset_bytes;
  const std::size_t bytes = std::min(frame.payload_bytes, buffer_bytes - offset_bytes);
  if (arrival == Arrival::header) {
    if (bytes < frame.payload_bytes) spill_ = &pool_.take(frame.header, frame.payload_bytes);
    peer_.link()->recv_into(spill_ != nullptr ? spill_->data() : destination);
    return false;
  }
  if (frame.payload != destination) copy_payload(destination, frame.payload, bytes);
  if (spill_ != nullptr) pool_.give_back(*std::exchange(spill_, nullptr));
  peer_.link()->release();
  return true;
}

void TaggedEndpoint::take_eager_bytes(const Frame& frame, Arrival arrival) {
  auto& [receive, unexpected, arrived_bytes, message_bytes] = inbound_;
  const bool landed = unexpected != nullptr
                          ? land(frame, arrival, unexpected->data(), message_bytes, arrived_bytes)
                          : land(frame, arrival, receive->data, receive->bytes, arrived_bytes);
  if (!landed) return;
  arrived_bytes += frame.payload_bytes;
  if (arrived_bytes < message_bytes) return;
  if (receive != nullptr) complete_eager(*receive, unexpected);
  inbound_ = {};
}

void TaggedEndpoint::complete_eager(TaggedRequest& receive, UnexpectedMessage* unexpected) {
  if (unexpected != nullptr) {
    const std::size_t bytes = std::min(receive.bytes, receive.message_bytes);
    copy_payload(receive.data, unexpected->data(), bytes);
    pool_.give_back(*unexpected);
  }
  receive.done = true;
  credit_owed_bytes_ += receive.message_bytes + kFrameChargeBytes;
  if (credit_owed_bytes_ >= peer_.limits().credit_batch_bytes()) {
    peer_.send_control(
        {.kind = kMessageCreditFrame, .length_bytes = std::exchange(credit_owed_bytes_, 0)});
  }
}

void TaggedEndpoint::deliver(UnexpectedMessage& message, TaggedRequest& receive) {
  if (message.header.kind == kAnnounceFrame) {
    const FrameHeader announcement = message.header;
    pool_.give_back(message);
    grant(announcement, receive);
  } else if (&message == inbound_.unexpected) {
    inbound_.receive = &receive;
  } else {
    complete_eager(receive, &message);
  }
}

void TaggedEndpoint::grant(const FrameHeader& announcement, TaggedRequest& receive) {
  expecting_.push(receive);
  peer_.send_control({.kind = kGrantFrame,
                      .signature = static_cast<std::uint32_t>(announcement.signature),
                      .length_bytes = std::min(receive.bytes, receive.message_bytes)});
}

void TaggedEndpoint::take_granted_bytes(const Frame& frame, Arrival arrival) {
  TaggedRequest& receive = *expecting_.front();
  if (!land(frame, arrival, receive.data, receive.bytes, receive.moved_bytes)) return;
  receive.moved_bytes += frame.payload_bytes;
  if (receive.moved_bytes >= std::min(receive.bytes, receive.message_bytes)) {
    expecting_.pop().done = true;
  }
}

}  // namespace ringrun::detail
