#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.hpp"
#include "transport/verbs/link.hpp"
#include "transport/verbs/work_id.hpp"

namespace ringrun::detail {
namespace {

// Hardware frees an entry of the send queue only when a completion at or after it is polled. So one
// request in this many is signalled, or more often if that would be over half of the queue.
constexpr std::uint32_t kSignalInterval = 16;

// A direct frame goes in parts, a few at a time. Posted whole, it would hold up the grant for the
// frame that the peer is waiting to send the other way.
constexpr std::uint32_t kDirectPartBytes = 512 * kKiB;
constexpr std::uint64_t kDirectPartsInFlight = 4;

}  // namespace

bool VerbsLink::is_eager(std::size_t payload_bytes) const noexcept {
  return protocol_ != Protocol::rendezvous && payload_bytes <= geometry_.eager_bytes;
}

bool VerbsLink::fits_inline(std::size_t payload_bytes) const noexcept {
  return sizeof(FrameHeader) + payload_bytes <= endpoint_.pair.inline_bytes();
}

RemoteMemory VerbsLink::peer_slot(std::size_t offset_bytes) const noexcept {
  return peer_areas_.at((places_used_ & (geometry_.window - 1)) * geometry_.slot_bytes() +
                        offset_bytes);
}

// Returns where the payload goes, or null for now.
std::byte* VerbsLink::reserve_slot() noexcept {
  if (!reserved_slot_ && slots_held_ < geometry_.window) {
    reserved_slot_ = pool_.send_slots.take(slots_held_ > 0);
  }
  return reserved_slot_ ? pool_.send_slots.block(*reserved_slot_) + kSlotPayloadOffset : nullptr;
}

std::byte* VerbsLink::reserve_source(std::size_t payload_bytes) noexcept {
  return fits_inline(payload_bytes) ? inline_slot_.data() + kSlotPayloadOffset : reserve_slot();
}

// Completes what reserve_source() gave for `payload_bytes` with a header, and returns its span.
ibv_sge VerbsLink::source_span(const void* header, std::size_t header_bytes,
                               std::size_t payload_bytes) {
  const auto bytes = static_cast<std::uint32_t>(header_bytes + payload_bytes);
  if (fits_inline(payload_bytes)) {
    std::byte* const start = inline_slot_.data() + kSlotHeaderOffset;
    std::memcpy(start, header, header_bytes);
    return {reinterpret_cast<std::uintptr_t>(start), bytes, 0};
  }
  if (!reserved_slot_) throw Error(Fault::internal, "a frame was committed that had no room");
  std::memcpy(pool_.send_slots.block(*reserved_slot_) + kSlotHeaderOffset, header, header_bytes);
  return pool_.send_slots.span(*reserved_slot_, kSlotHeaderOffset, bytes);
}

void VerbsLink::end_source_with_latest_post(bool is_inline) noexcept {
  if (is_inline) return;
  latest_post().slot = std::exchange(reserved_slot_, std::nullopt);
  ++slots_held_;
}

std::byte* VerbsLink::reserve(std::size_t payload_bytes) {
  check_health();
  const bool is_whole = payload_bytes <= geometry_.eager_bytes || peer_areas_.lent;
  const std::uint32_t requests = is_whole ? 1 : (payload_bytes - 1) / geometry_.eager_bytes + 1;
  if (outbound_ || credits_ == 0 || !has_queue_room(requests)) return nullptr;
  return reserve_source(payload_bytes);
}

void VerbsLink::commit(const FrameHeader& header, std::size_t payload_bytes) {
  check_health();
  post_frame(header, payload_bytes, nullptr);
}

bool VerbsLink::moves_directly(const std::byte* data, std::size_t bytes) const noexcept {
  return bytes > max_frame_bytes() && protocol_ != Protocol::eager &&
         registry_.find_source(data, bytes) != nullptr;
}

bool VerbsLink::send_from(const FrameHeader& header, const std::byte* data, std::size_t bytes) {
  const bool is_direct = bytes > max_frame_bytes();
  std::byte* const payload = reserve(is_direct ? sizeof(std::uint64_t) : bytes);
  if (payload == nullptr) return false;

  // A zero-copy send takes a round trip, which is longer than it takes to copy an eager frame.
  const MemoryRegion* region =
      bytes > geometry_.eager_bytes ? registry_.find_source(data, bytes) : nullptr;
  if (region == nullptr) {
    if (is_direct) {
      throw Error(Fault::invalid_argument, "a buffer was deregistered while it was being sent",
                  "keep a buffer registered until its transfers are complete");
    }
    if (bytes > 0) std::memcpy(payload, data, bytes);
    post_frame(header, bytes, nullptr);
    return true;
  }

  const ibv_sge source = region->span(static_cast<std::size_t>(data - region->data()), bytes);
  ++zero_copy_begun_;
  if (is_direct) {
    announce(header, source, payload);
  } else {
    post_frame(header, bytes, &source);
    latest_post().ends_zero_copy_send = true;
  }
  return true;
}

// Each request is posted alone, since only then does mlx5 take its low-latency path.
void VerbsLink::post(SendRequest request) {
  request.id = WorkId{endpoint_.link_index, false, static_cast<std::uint32_t>(posted_)}.pack();
  request.signalled =
      request.signalled || unsignalled_ + 1 == std::min(kSignalInterval, send_depth_ / 2);
  try {
    endpoint_.pair.post(request);
  } catch (const Error& error) {
    fail(error);
  }
  unsignalled_ = request.signalled ? 0 : unsignalled_ + 1;
  signalled_in_flight_ += request.signalled ? 1 : 0;
  ++posted_;
}

// Every message takes along the credits that are owed.
void VerbsLink::post_message(Message message, std::uint32_t value, SendRequest request) {
  request.immediate = Immediate{message, std::exchange(credits_owed_, 0), value}.pack();
  request.signalled = request.signalled && !request.is_inline;
  post(request);
}

void VerbsLink::post_with_credit(Message message, std::size_t payload_bytes,
                                 const SendRequest& request) {
  post_message(message, static_cast<std::uint32_t>(payload_bytes), request);
  --credits_;
  ++places_used_;
}

void VerbsLink::post_control(Message message, std::uint32_t value) {
  post_message(message, value, {.opcode = IBV_WR_SEND_WITH_IMM, .signalled = false});
}

// The payload is where reserve() said, unless `zero_copy` gives it.
void VerbsLink::post_frame(const FrameHeader& header, std::size_t payload_bytes,
                           const ibv_sge* zero_copy) {
  std::array<ibv_sge, 2> spans{source_span(&header, sizeof header, payload_bytes)};
  const bool is_whole = is_eager(payload_bytes) || peer_areas_.lent;
  const bool is_split = zero_copy != nullptr || !is_whole;
  if (is_split) {
    const auto bytes = static_cast<std::uint32_t>(payload_bytes);
    spans[0].length = sizeof header;
    spans[1] = zero_copy != nullptr ? *zero_copy
                                    : ibv_sge{spans[0].addr + sizeof header, bytes, spans[0].lkey};
  }
  SendRequest request{.opcode = IBV_WR_SEND_WITH_IMM,
                      .spans = std::span(spans).first(is_split ? 2 : 1),
                      .is_inline = fits_inline(payload_bytes)};

  if (is_eager(payload_bytes)) {
    post_with_credit(Message::eager, payload_bytes, request);
    traffic_.eager_bytes += payload_bytes;
  } else if (is_whole) {
    request.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    request.remote = peer_slot(kSlotHeaderOffset);
    post_with_credit(Message::staged, payload_bytes, request);
    traffic_.staged_bytes += payload_bytes;
  } else {
    post_fragments(request);
    traffic_.fragmented_bytes += payload_bytes;
  }
  end_source_with_latest_post(request.is_inline);
}

// The request has the spans of the header and the payload.
void VerbsLink::post_fragments(SendRequest request) {
  ibv_sge& part = request.spans[1];
  const std::uint32_t frame_bytes = part.length;
  if (frame_bytes == 0) request.spans = request.spans.first(1);
  std::uint32_t left_bytes = frame_bytes;
  for (; left_bytes > geometry_.eager_bytes; left_bytes -= geometry_.eager_bytes) {
    part.length = geometry_.eager_bytes;
    request.signalled = false;
    post_message(Message::fragment, frame_bytes, request);
    part.addr += geometry_.eager_bytes;
    request.spans = {&part, 1};
  }
  part.length = left_bytes;
  request.signalled = true;
  post_with_credit(Message::fragment, frame_bytes, request);
}

void VerbsLink::announce(const FrameHeader& header, ibv_sge source, std::byte* payload) {
  const std::uint64_t bytes = source.length;
  std::memcpy(payload, &bytes, sizeof bytes);
  ibv_sge span = source_span(&header, sizeof header, sizeof bytes);
  const bool is_inline = fits_inline(sizeof bytes);
  post_with_credit(Message::announcement, sizeof bytes,
                   {.opcode = IBV_WR_SEND_WITH_IMM, .spans = {&span, 1}, .is_inline = is_inline});
  end_source_with_latest_post(is_inline);
  outbound_ = Outbound{source, std::nullopt};
}

// Returns whether there may be another part to post.
bool VerbsLink::post_next_part(Outbound& frame, Grant& grant) {
  const bool in_pieces = grant.address == 0;
  const std::uint32_t piece_bytes =
      peer_areas_.lent ? geometry_.frame_bytes : geometry_.eager_bytes;
  const std::uint32_t most_bytes =
      in_pieces ? piece_bytes : std::min(kDirectPartBytes, endpoint_.pair.path().max_message_bytes);
  ibv_sge part = frame.rest;
  part.length = std::min(part.length, most_bytes);
  const bool is_last = part.length == frame.rest.length;
  if (!has_queue_room() || (credits_ == 0 && (in_pieces || is_last))) return false;
  SendRequest request{.opcode = IBV_WR_RDMA_WRITE_WITH_IMM, .spans = {&part, 1}};

  if (in_pieces && peer_areas_.lent) {
    request.remote = peer_slot(kSlotPayloadOffset);
    post_with_credit(Message::staged_piece, part.length, request);
    traffic_.staged_bytes += part.length;
  } else if (in_pieces) {
    request.opcode = IBV_WR_SEND_WITH_IMM;
    post_with_credit(Message::sent_piece, part.length, request);
    traffic_.fragmented_bytes += part.length;
  } else {
    if (signalled_in_flight_ >= kDirectPartsInFlight) return false;
    request.remote = {grant.address, static_cast<std::uint32_t>(grant.key)};
    if (is_last) {
      // Its completion at the peer implies that the writes before it have landed.
      post_with_credit(Message::written, 0, request);
    } else {
      request.opcode = IBV_WR_RDMA_WRITE;
      post(request);
    }
    grant.address += part.length;
    traffic_.direct_bytes += part.length;
  }

  frame.rest.addr += part.length;
  frame.rest.length -= part.length;
  if (!is_last) return true;
  latest_post().ends_zero_copy_send = true;
  outbound_.reset();
  return false;
}

// A grant travels in the place of a frame's header.
void VerbsLink::push_grant(Grant grant) {
  static_assert(sizeof grant <= sizeof(FrameHeader));
  if (reserve_source(0) == nullptr) {
    defer();  // the slot that it waits for may be freed by another link's completion
    return;
  }
  ibv_sge span = source_span(&grant, sizeof grant, 0);
  post_message(Message::grant, 0,
               {.opcode = IBV_WR_SEND_WITH_IMM, .spans = {&span, 1}, .is_inline = fits_inline(0)});
  end_source_with_latest_post(fits_inline(0));
  grant_owed_.reset();
}

// Whatever cannot be posted now waits for a completion, which calls this again.
void VerbsLink::push_pending() {
  if (grant_owed_ && has_queue_room()) push_grant(*grant_owed_);
  if (owes_loan_ || owes_recall_ || owes_return_) push_area_messages();
  while (!holds_write_ && outbound_ && outbound_->grant &&
         post_next_part(*outbound_, *outbound_->grant)) {
  }
  // Each of these returns half a window, so at most two are ever unread.
  if (credits_owed_ >= geometry_.window / 2 && has_queue_room()) post_control(Message::credit);
}

// Sends complete in order, so one completion also retires the unsignalled ones before it.
void VerbsLink::retire_through(std::uint32_t index) noexcept {
  const std::uint64_t end = retired_ + ((index - retired_) & WorkId::kIndexMask) + 1;
  for (; retired_ < end; ++retired_) {
    const Posted done = std::exchange(posts_[retired_ % kMaxSendDepth], {});
    if (done.ends_zero_copy_send) ++zero_copy_ended_;
    if (!done.slot) continue;
    if (done.landing != nullptr) {
      std::memcpy(done.landing, pool_.send_slots.block(*done.slot) + kSlotPayloadOffset,
                  done.landing_bytes);
    }
    pool_.send_slots.give_back(*done.slot);
    --slots_held_;
  }
  --signalled_in_flight_;
}

}  // namespace ringrun::detail
