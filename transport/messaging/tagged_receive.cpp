#include <algorithm>
#include <utility>

#include "base/copy.hpp"
#include "base/processor.hpp"
#include "transport/messaging/peer.hpp"

namespace ringrun::detail {

TaggedEndpoint::~TaggedEndpoint() {
  if (spill_ != nullptr) pool_.give_back(*spill_);
  if (inbound_.unexpected != nullptr && (inbound_.receive != nullptr || drops_inbound_))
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
    default:
      take_control(header);
      peer_.link()->release();
      return true;
  }
}

[[gnu::noinline]] void TaggedEndpoint::take_control(const FrameHeader& header) {
  switch (header.kind) {
    case kAnnounceFrame:
      if (TaggedRequest* receive = matcher_.claim(header)) {
        grant(messages_arrived_, *receive);
      } else if (!matcher_.is_closed(header.context)) {
        keep(header, 0);
      }
      ++messages_arrived_;
      break;
    case kGrantFrame: take_grant(header); break;
    case kMessageCreditFrame:
    case kLoanFrame: take_credit(header); break;
    case kLoanRequestFrame: answer_loan_request(); break;
    case kRetractFrame: take_retraction(header); break;
    case kRetractAnswerFrame: take_retraction_answer(header); break;
    case kRetractVerdictFrame: take_retraction_verdict(header); break;
    default: peer_.refuse_frame(header);
  }
}

bool TaggedEndpoint::begin_receive(const FrameHeader& header, bool keeps_unexpected) {
  inbound_ = {.receive = matcher_.claim(header), .message_bytes = header.length_bytes};
  if (inbound_.receive == nullptr) {
    if (!keeps_unexpected) return false;
    inbound_.unexpected = &keep(header, header.length_bytes);
    kept_bytes_ += header.length_bytes + kFrameChargeBytes;
    if (matcher_.is_closed(header.context)) drop(*inbound_.unexpected);
  }
  ++messages_arrived_;
  return true;
}

UnexpectedMessage& TaggedEndpoint::keep(const FrameHeader& header, std::size_t capacity_bytes) {
  UnexpectedMessage& message = pool_.take(header, capacity_bytes);
  message.origin = this;
  matcher_.keep(message, messages_arrived_);
  return message;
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

bool TaggedEndpoint::land(const Frame& frame, Arrival arrival, TaggedRequest& receive,
                          std::size_t offset_bytes) {
  if (receive.packer != nullptr) return land_packed(frame, arrival, receive, offset_bytes);
  return land(frame, arrival, receive.data, receive.bytes, offset_bytes);
}

[[gnu::noinline]] bool TaggedEndpoint::land_packed(const Frame& frame, Arrival arrival,
                                                   TaggedRequest& receive,
                                                   std::size_t offset_bytes) {
  if (arrival == Arrival::header) {
    const bool fits = offset_bytes + frame.payload_bytes <= receive.bytes;
    std::byte* const buffer = fits ? receive.packer->address_for(*peer_.link(), true) : nullptr;
    lands_in_place_ = buffer != nullptr;
    if (!lands_in_place_) spill_ = &pool_.take(frame.header, frame.payload_bytes);
    peer_.link()->recv_into(lands_in_place_ ? buffer + offset_bytes : spill_->data());
    return false;
  }
  if (!std::exchange(lands_in_place_, false) && offset_bytes < receive.bytes) {
    const std::size_t bytes = std::min(frame.payload_bytes, receive.bytes - offset_bytes);
    // Small loads would take the lines from the sender's core only a few at a time.
    prefetch_for_reading(frame.payload, std::min(bytes, kPrefetchedBytes));
    receive.packer->unpack(offset_bytes, frame.payload, bytes);
  }
  if (spill_ != nullptr) pool_.give_back(*std::exchange(spill_, nullptr));
  peer_.link()->release();
  return true;
}

void TaggedEndpoint::take_eager_bytes(const Frame& frame, Arrival arrival) {
  auto& [receive, unexpected, arrived_bytes, message_bytes] = inbound_;
  const bool landed = unexpected != nullptr
                          ? land(frame, arrival, unexpected->data(), message_bytes, arrived_bytes)
                          : land(frame, arrival, *receive, arrived_bytes);
  if (!landed) return;
  arrived_bytes += frame.payload_bytes;
  if (arrived_bytes < message_bytes) return;
  if (receive != nullptr) {
    complete_eager(*receive, unexpected);
  } else if (drops_inbound_) {
    drops_inbound_ = false;
    discard(*unexpected);
  }
  inbound_ = {};
}

void TaggedEndpoint::end_receive(TaggedRequest& receive) {
  if (receive.packer != nullptr) [[unlikely]] {
    if (must_delay(receive)) return;
    receive.packer->finish();
  }
  matcher_.finish(receive);
}

[[gnu::noinline]] bool TaggedEndpoint::must_delay(TaggedRequest& receive) {
  if (receive.packer->is_ready()) return false;
  delayed_.push(receive);
  peer_.activate();
  return true;
}

[[gnu::noinline]] void TaggedEndpoint::resume_delayed() {
  for (TaggedRequest* next = delayed_.front(); next != nullptr;) {
    TaggedRequest& receive = *std::exchange(next, next->place.next);
    if (!receive.packer->is_ready()) {
      peer_.poll_again_soon();
      continue;
    }
    delayed_.remove(receive);
    peer_.note_movement();
    using enum TaggedRequest::Stage;
    std::exchange(receive.stage, settled) == ungranted ? grant(receive.number, receive)
                                                       : end_receive(receive);
  }
}

void TaggedEndpoint::complete_eager(TaggedRequest& receive, UnexpectedMessage* unexpected) {
  if (unexpected == nullptr) {
    end_receive(receive);
    return owe_credit(receive.message_bytes);
  }
  const std::size_t bytes = std::min(receive.bytes, receive.message_bytes);
  if (receive.packer != nullptr) {
    receive.packer->unpack(0, unexpected->data(), bytes);
  } else {
    copy_payload(receive.data, unexpected->data(), bytes);
  }
  end_receive(receive);
  discard(*unexpected);
}

void TaggedEndpoint::discard(UnexpectedMessage& eager) {
  const std::size_t message_bytes = eager.header.length_bytes;
  pool_.give_back(eager);
  kept_bytes_ -= message_bytes + kFrameChargeBytes;
  owe_credit(message_bytes);
}

void TaggedEndpoint::owe_credit(std::size_t message_bytes) {
  credit_owed_bytes_ += message_bytes + kFrameChargeBytes;
  if (credit_owed_bytes_ >= peer_.limits().credit_batch_bytes()) send_credit();
}

[[gnu::noinline]] void TaggedEndpoint::send_credit() {
  const std::size_t repaid_bytes = std::min(lent_bytes_, credit_owed_bytes_);
  lent_bytes_ -= repaid_bytes;
  pool_.repay(repaid_bytes);
  const std::size_t credit_bytes = std::exchange(credit_owed_bytes_, 0) - repaid_bytes;
  // Even a credit of nothing tells a peer whose loan was refused to ask again.
  peer_.send_control({.kind = kMessageCreditFrame, .length_bytes = credit_bytes});
}

// Unless it refuses, the peer then has half of its window at least.
void TaggedEndpoint::answer_loan_request() {
  const std::size_t loan_bytes = peer_.limits().window_bytes / 2;
  std::size_t credit_bytes = std::exchange(credit_owed_bytes_, 0);
  bool has_room = kept_bytes_ <= lent_bytes_ + loan_bytes;
  if (!has_room && pool_.lend(loan_bytes)) {
    lent_bytes_ += loan_bytes;
    credit_bytes += loan_bytes;
    has_room = true;
  }
  peer_.send_control({.kind = kLoanFrame, .flags = has_room, .length_bytes = credit_bytes});
}

void TaggedEndpoint::deliver(UnexpectedMessage& message, TaggedRequest& receive) {
  if (message.header.kind == kAnnounceFrame) {
    const std::uint64_t number = message.among_source.order;
    pool_.give_back(message);
    grant(number, receive);
  } else if (&message == inbound_.unexpected) {
    inbound_.receive = &receive;
  } else {
    complete_eager(receive, &message);
  }
}

[[gnu::noinline]] void TaggedEndpoint::grant(std::uint64_t number, TaggedRequest& receive) {
  if (peer_.is_lost()) return interrupt_granted_receive(receive);
  if (receive.packer != nullptr && must_delay(receive)) {
    receive.stage = TaggedRequest::Stage::ungranted;
    receive.number = number;
    return;
  }
  const bool unpacks =
      receive.packer != nullptr && receive.packer->address_for(*peer_.link(), true) == nullptr;
  const FrameHeader header{.kind = kGrantFrame,
                           .flags = unpacks,
                           .tag = receive.tag,
                           .signature = number,
                           .length_bytes = std::min(receive.bytes, receive.message_bytes)};
  if (peer_.limits().is_loopback) {
    TaggedRequest* const send = take_announced(header);
    return send != nullptr ? copy_locally(*send, receive) : interrupt_granted_receive(receive);
  }
  expecting_.push(receive);
  peer_.send_control(header);
}

void TaggedEndpoint::take_granted_bytes(const Frame& frame, Arrival arrival) {
  TaggedRequest& receive = *expecting_.front();
  if (!land(frame, arrival, receive, receive.moved_bytes)) return;
  receive.moved_bytes += frame.payload_bytes;
  if (receive.moved_bytes >= std::min(receive.bytes, receive.message_bytes)) {
    end_receive(expecting_.pop());
  } else if (frame.payload_bytes == 0) {
    interrupt_granted_receive(expecting_.pop());  // see refuse_grant()
  }
}

}  // namespace ringrun::detail
