#include <endian.h>

#include <cstring>

#include "base/text.hpp"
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

void VerbsLink::complete(const ibv_wc& completion) {
  if (failure_) return;  // what follows a failure or close() was only flushed
  if (completion.status != IBV_WC_SUCCESS) {
    fail(endpoint_.pair.failure(completion, format_ranks({peer_}), peer_));
  }
  const WorkId id = WorkId::unpack(completion.wr_id);
  if (!id.is_receive) {
    retire_through(id.index);
  } else if ((completion.wc_flags & IBV_WC_WITH_IMM) != 0) {
    arrive(id.index, Immediate::unpack(be32toh(completion.imm_data)));
  } else {
    fail_protocol("a message without an immediate");
  }
  push_pending();
}

// A receive is posted again before the peer can learn that it was read, so the peer's messages
// always find one.
void VerbsLink::arrive(std::uint32_t buffer, Immediate immediate) {
  credits_ += immediate.credits;
  if (credits_ > geometry_.window) fail_protocol("more credits than it was owed");
  const std::byte* const received = endpoint_.pool.data() + endpoint_.buffer_offset(buffer);

  if (immediate.message >= Message::grant) {
    if (immediate.message == Message::grant) {
      if (!outbound_ || outbound_->grant) fail_protocol("a grant that nobody asked for");
      outbound_->grant = read_from<Grant>(received + kSlotHeaderOffset);
      holds_write_ = has_unanswered_announcement();
    }
    repost(buffer);
    return;
  }

  if (slots_arrived_ - slots_released_ == geometry_.window) fail_protocol("a frame without credit");
  const bool is_in_buffer =
      immediate.message == Message::eager || immediate.message == Message::announcement;
  if (immediate.payload_bytes > (is_in_buffer ? geometry_.eager_bytes : geometry_.frame_bytes)) {
    fail_protocol("a frame that is too long");
  }
  const std::uint32_t slot = slots_arrived_++ & (geometry_.window - 1);
  const std::byte* const staged =
      endpoint_.pool.data() + endpoint_.geometry.staging_offset() + slot * geometry_.slot_bytes();
  arrived_[slot] = {immediate.message, immediate.payload_bytes, buffer,
                    is_in_buffer ? received : staged};
  if (immediate.message == Message::piece || immediate.message == Message::written) take_part();
}

// Nothing follows an announcement until it is answered, so it is the newest arrival.
bool VerbsLink::has_unanswered_announcement() const noexcept {
  return slots_arrived_ != slots_released_ &&
         arrived_[(slots_arrived_ - 1) & (geometry_.window - 1)].message == Message::announcement;
}

// The parts of a direct frame follow its announcement at once, so each is the oldest arrival.
void VerbsLink::take_part() {
  const Arrived& part = oldest();
  if (!inbound_ || slots_arrived_ - slots_released_ != 1 ||
      inbound_->in_pieces != (part.message == Message::piece) ||
      part.payload_bytes > inbound_->missing_bytes) {
    fail_protocol("data that was not granted");
  }
  Inbound& frame = *inbound_;
  if (frame.in_pieces) {
    std::memcpy(frame.destination + (frame.bytes - frame.missing_bytes),
                part.slot + kSlotPayloadOffset, part.payload_bytes);
    frame.missing_bytes -= part.payload_bytes;
  } else {
    frame.missing_bytes = 0;
  }
  release_oldest();
}

Arrival VerbsLink::peek(Frame& frame) {
  check_health();
  if (inbound_) {
    if (inbound_->missing_bytes > 0) return Arrival::none;
    frame = {inbound_->header, inbound_->destination, inbound_->bytes};
    return Arrival::frame;
  }
  if (slots_arrived_ == slots_released_) return Arrival::none;

  const Arrived& arrived = oldest();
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
  const MemoryRegion* region = registry_.find_destination(destination, bytes);
  inbound_ = Inbound{announced.header, destination, bytes, bytes, region == nullptr};
  grant_owed_ = region == nullptr
                    ? Grant{}
                    : Grant{reinterpret_cast<std::uintptr_t>(destination), region->remote_key()};
  release_oldest();
  holds_write_ = false;
  push_pending();
}

void VerbsLink::release() {
  check_health();
  if (inbound_) {
    inbound_.reset();
    return;
  }
  release_oldest();
  push_pending();
}

void VerbsLink::release_oldest() {
  repost(oldest().buffer);
  ++slots_released_;
  ++credits_owed_;
}

void VerbsLink::repost(std::uint32_t buffer) {
  try {
    endpoint_.post_receive(buffer);
  } catch (const Error& error) {
    fail(error);
  }
}

}  // namespace ringrun::detail
