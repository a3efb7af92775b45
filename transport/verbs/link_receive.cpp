#include <algorithm>
#include <cstring>
#include <utility>

#include "transport/verbs/link.hpp"

namespace ringrun::detail {
namespace {

template <typename Value>
Value read_from(const std::byte* place) noexcept {
  Value value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

}  // namespace

// It is copied, so that it cannot keep out the message that it has overtaken.
void VerbsLink::keep_early(const std::byte* received, const ibv_wc& completion,
                           Immediate immediate) {
  if (early_.size() == Immediate::kNumbers * kMaxFragments) fail_protocol("messages out of order");
  Early& early = early_.emplace_back(Early{immediate, {}});
  if (completion.opcode == IBV_WC_RECV && completion.byte_len > 0) {
    early.received.assign(received, received + kSlotHeaderOffset + completion.byte_len);
  }
}

void VerbsLink::take_early() {
  for (;;) {
    const auto next = std::ranges::find(early_, messages_arrived_ % Immediate::kNumbers,
                                        [](const Early& early) { return early.immediate.number; });
    if (next == early_.end()) return;
    const Early early = std::move(*next);
    early_.erase(next);
    arrive(early.received.data(), early.immediate);
  }
}

void VerbsLink::arrive(const std::byte* received, Immediate immediate) {
  credits_ += immediate.credits;
  if (credits_ > geometry_.window) fail_protocol("more credits than it was owed");
  const Message message = immediate.message;
  if (message >= Message::grant) {
    ++messages_arrived_;
    if (message == Message::grant) take_grant(received);
    if (message > Message::credit) take_area_message(immediate);
    return;
  }

  if (places_arrived_ - places_released_ == geometry_.window) {
    fail_protocol("a frame without credit");
  }
  const bool is_in_buffer = message <= Message::announcement || message == Message::sent_piece;
  if (immediate.value > (is_in_buffer ? geometry_.eager_bytes : geometry_.frame_bytes)) {
    fail_protocol("a frame that is too long");
  }
  if (missing_fragment_bytes_ > 0 &&
      (message != Message::fragment || immediate.value != place(places_arrived_).payload_bytes)) {
    fail_protocol("a frame amid the fragments of another");
  }
  if (message <= Message::staged) {
    take_frame(received, immediate);
  } else if (message == Message::fragment) {
    take_fragment(received, immediate.value);
  } else {
    take_part(received, immediate);
  }
  if (missing_fragment_bytes_ == 0) ++messages_arrived_;
  note_news();
}

void VerbsLink::take_grant(const std::byte* received) {
  if (!outbound_ || outbound_->is_granted) fail_protocol("a grant that nobody asked for");
  outbound_->is_granted = true;
  grant_ = read_from<Grant>(received + kSlotHeaderOffset);
  // Nothing follows an announcement until it is answered, so it is the newest arrival.
  holds_write_ = places_arrived_ != places_released_ &&
                 place(places_arrived_ - 1).message == Message::announcement;
  if (holds_write_) defer();
}

void VerbsLink::take_frame(const std::byte* received, Immediate immediate) {
  Arrived& frame = place(places_arrived_);
  frame.message = immediate.message;
  frame.payload_bytes = immediate.value;
  if (immediate.message == Message::staged) {
    frame.slot = use_staging_slot();
    ++staged_unread_;
  } else if (arriving_ && arriving_->queue->try_hold()) {
    frame.slot = received;
    frame.buffer = std::exchange(arriving_, std::nullopt);
  } else {
    std::memcpy(set_aside(frame) + kSlotHeaderOffset, received + kSlotHeaderOffset,
                sizeof(FrameHeader) + frame.payload_bytes);
  }
  ++places_arrived_;
}

// A message lands at the header's place, and only the first fragment has a header.
void VerbsLink::take_fragment(const std::byte* received, std::uint32_t frame_bytes) {
  Arrived& frame = place(places_arrived_);
  const std::byte* part = received + kSlotHeaderOffset;
  if (missing_fragment_bytes_ == 0) {
    frame.message = Message::fragment;
    frame.payload_bytes = missing_fragment_bytes_ = frame_bytes;
    std::memcpy(set_aside(frame) + kSlotHeaderOffset, part, sizeof(FrameHeader));
    part += sizeof(FrameHeader);
  }
  const std::uint32_t part_bytes = std::min(missing_fragment_bytes_, geometry_.eager_bytes);
  std::memcpy(frame.aside.get() + kSlotPayloadOffset + (frame_bytes - missing_fragment_bytes_),
              part, part_bytes);
  missing_fragment_bytes_ -= part_bytes;
  if (missing_fragment_bytes_ > 0) return;
  ++places_arrived_;
  ask_for_area();
}

std::byte* VerbsLink::set_aside(Arrived& frame) {
  frame.aside =
      std::make_unique_for_overwrite<std::byte[]>(kSlotPayloadOffset + frame.payload_bytes);
  frame.slot = frame.aside.get();
  traffic_.set_aside_bytes += frame.payload_bytes;
  return frame.aside.get();
}

// The parts of a direct frame follow its announcement at once, so no frame is unread before them.
void VerbsLink::take_part(const std::byte* received, Immediate immediate) {
  if (!inbound_ || places_arrived_ != places_released_ ||
      inbound_->in_pieces == (immediate.message >= Message::written_part) ||
      immediate.value > inbound_->missing_bytes) {
    fail_protocol("data that was not granted");
  }
  Inbound& frame = *inbound_;
  if (frame.in_pieces) {
    const bool is_staged = immediate.message == Message::staged_piece;
    std::memcpy(frame.destination + (frame.bytes - frame.missing_bytes),
                is_staged ? use_staging_slot() + kSlotPayloadOffset : received + kSlotHeaderOffset,
                immediate.value);
    frame.missing_bytes -= immediate.value;
    if (!is_staged) ask_for_area();
  } else if (immediate.message == Message::written) {
    frame.missing_bytes = 0;
  }
  ++places_arrived_;
  ++places_released_;
  ++credits_owed_;
}

Arrival VerbsLink::peek(Frame& frame) {
  check_health();
  if (inbound_) {
    if (inbound_->missing_bytes > 0) return Arrival::none;
    frame = {inbound_->header, inbound_->destination, inbound_->bytes};
    return Arrival::frame;
  }
  if (places_arrived_ == places_released_) return Arrival::none;

  const Arrived& arrived = place(places_released_);
  frame.header = read_from<FrameHeader>(arrived.slot + kSlotHeaderOffset);
  if (arrived.message == Message::announcement) {
    frame.payload = nullptr;
    frame.payload_bytes = read_from<std::uint64_t>(arrived.slot + kSlotPayloadOffset);
    return Arrival::header;
  }
  frame.payload = arrived.slot + kSlotPayloadOffset;
  frame.payload_bytes = arrived.payload_bytes;
  return Arrival::frame;
}

void VerbsLink::recv_into(std::byte* destination) {
  Frame announced{};
  if (peek(announced) != Arrival::header) {
    throw Error(Fault::internal, "a destination was given for a frame that needs none");
  }
  const std::size_t bytes = announced.payload_bytes;
  const Regions* region = registry_.find_destination(destination, bytes);
  inbound_ = Inbound{announced.header, destination, bytes, bytes, region == nullptr};
  grant_owed_ = region == nullptr
                    ? Grant{}
                    : Grant{reinterpret_cast<std::uintptr_t>(destination), region->remote_keys()};
  release_oldest();
  holds_write_ = false;
  push_pending();
}

void VerbsLink::release() {
  check_health();
  count_received(1);
  if (inbound_) {
    inbound_.reset();
    return;
  }
  release_oldest();
  push_pending();
}

void VerbsLink::release_oldest() {
  Arrived& frame = place(places_released_++);
  ++credits_owed_;
  if (const auto buffer = std::exchange(frame.buffer, std::nullopt)) {
    repost(*buffer, true);
  } else if (frame.message == Message::staged) {
    --staged_unread_;
    free_area_if_unused();
  } else {
    frame.aside.reset();
  }
}

void VerbsLink::repost(ReceiveBuffer buffer, bool was_held) {
  try {
    was_held ? buffer.queue->release(buffer.index) : buffer.queue->post(buffer.index);
  } catch (const Error& error) {
    fail(error);
  }
}

}  // namespace ringrun::detail
