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
constexpr std::uint64_t kDirectPartsInFlight = 4;  // on each leg
constexpr std::uint32_t kLeastStripeBytes = 32 * kKiB;

// A grant travels in the place of a frame's header, and of this much payload.
constexpr std::size_t kGrantPayloadBytes = sizeof(Grant) - sizeof(FrameHeader);

Error deregistered_too_early() {
  return {Fault::invalid_argument, "a buffer was deregistered while it was being sent",
          "keep a buffer registered until its transfers are complete"};
}

}  // namespace

bool VerbsLink::is_eager(std::size_t payload_bytes) const noexcept {
  return protocol_ != Protocol::rendezvous && payload_bytes <= geometry_.eager_bytes;
}

bool VerbsLink::fits_inline(std::size_t payload_bytes) const noexcept {
  return sizeof(FrameHeader) + payload_bytes <= inline_bytes_;
}

RemoteMemory VerbsLink::peer_slot(std::size_t offset_bytes) const noexcept {
  return {peer_areas_.first.address + peer_areas_.lent.value_or(0) * peer_areas_.area_bytes +
          (places_used_ & (geometry_.window - 1)) * geometry_.slot_bytes() + offset_bytes};
}

// Returns where the payload goes, or null for now.
std::byte* VerbsLink::reserve_slot() noexcept {
  if (!reserved_slot_ && slots_held_ < geometry_.window) {
    reserved_slot_ = pool_.send_slots.take(slots_held_ > 0);
  }
  return reserved_slot_ ? pool_.send_slots.block(*reserved_slot_) + kSlotPayloadOffset : nullptr;
}

std::byte* VerbsLink::reserve_source(std::size_t payload_bytes) noexcept {
  return fits_inline(payload_bytes) ? post_at(posted_).inline_slot.data() + kSlotPayloadOffset
                                    : reserve_slot();
}

// Completes what reserve_source() gave for `payload_bytes` with a header, and returns its span.
ibv_sge VerbsLink::source_span(const void* header, std::size_t header_bytes,
                               std::size_t payload_bytes) {
  const auto bytes = static_cast<std::uint32_t>(header_bytes + payload_bytes);
  if (fits_inline(payload_bytes)) {
    std::byte* const start = post_at(posted_).inline_slot.data() + kSlotHeaderOffset;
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
  count_sent(1);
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
  count_sent(1);

  // A zero-copy send takes a round trip, which is longer than it takes to copy an eager frame.
  const Regions* region =
      bytes > geometry_.eager_bytes ? registry_.find_source(data, bytes) : nullptr;
  if (region == nullptr) {
    if (is_direct) throw deregistered_too_early();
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

// A message that follows a write shows that the write is in memory, if it takes the same leg.
Leg& VerbsLink::next_leg(std::size_t payload_bytes) noexcept {
  if (!has_many_paths_) return *stripes_[0];
  if (std::exchange(follows_write_, false)) return *access_leg_;
  if (payload_bytes < geometry_.eager_bytes) return *stripes_[0];
  Leg& idlest = **std::min_element(
      stripes_.begin(), stripes_.begin() + stripe_count_,
      [](const Leg* one, const Leg* other) { return one->striped_bytes < other->striped_bytes; });
  idlest.striped_bytes += payload_bytes;
  return idlest;
}

// The request is kept only after it has gone, so that its latency does not include that.
void VerbsLink::post(Leg& leg, SendRequest& request, const RemoteKeys* remote_keys) {
  if (leg.rail != 0) change_keys(request, leg.rail);
  transmit(leg, request, remote_keys, posted_);
  Posted& kept = post_at(posted_++);
  kept.fate = Posted::Fate::unknown;
  kept.request = request;
  kept.request.spans = {kept.spans.data(), request.spans.size()};
  for (std::size_t span = 0; span < request.spans.size(); ++span)
    kept.spans[span] = request.spans[span];
  kept.remote_keys = remote_keys;
}

// Each request is posted alone, since only then does mlx5 take its low-latency path. Where legs may
// change, all are signalled: a leg that is used no more would never retire the rest.
void VerbsLink::transmit(Leg& leg, SendRequest& request, const RemoteKeys* remote_keys,
                         std::uint64_t number) {
  if (remote_keys != nullptr) request.remote.key = (*remote_keys)[leg.peer_rail];
  request.id = WorkId{index_, false, leg.requests_posted}.pack();
  request.signalled = request.signalled || has_many_paths_ ||
                      leg.unsignalled + 1 == std::min(kSignalInterval, send_depth_ / 2);
  try {
    leg.pair.post(request);
  } catch (const Error& error) {
    if (!leg.pair.device().is_lost()) fail(error);
    // The request counts as posted, and so as lost with the leg.
    break_leg(leg.rail, leg.pair.device().latest_trouble(), true);
  }
  leg.posts[leg.requests_posted++ % kMaxSendDepth] = static_cast<std::uint8_t>(number);
  leg.messages_posted += has_immediate(request.opcode) ? 1 : 0;
  leg.unsignalled = request.signalled ? 0 : leg.unsignalled + 1;
  leg.signalled_in_flight += request.signalled ? 1 : 0;
}

// Spans are made with the keys of the first rail.
void VerbsLink::change_keys(const SendRequest& request, std::size_t rail) {
  if (request.is_inline) return;
  const Regions& slots = pool_.send_slots.regions();
  for (ibv_sge& span : request.spans) {
    const auto* const data = reinterpret_cast<const std::byte*>(span.addr);
    const Regions* regions = &slots;
    if (span.addr - slots.address() >= slots.size()) {
      regions = request.opcode == IBV_WR_RDMA_READ ? registry_.find_destination(data, span.length)
                                                   : registry_.find_source(data, span.length);
    }
    if (regions == nullptr) fail(deregistered_too_early());
    span.lkey = regions->local_key(rail);
  }
}

// Every message takes along the credits that are owed. The caller numbers the next one.
void VerbsLink::post_message(Leg& leg, Message message, std::uint32_t value, SendRequest request) {
  request.immediate =
      Immediate{message, std::exchange(credits_owed_, 0), messages_posted_, value}.pack();
  request.signalled = request.signalled && !request.is_inline;
  const RemoteKeys& keys = message >= Message::written_part ? grant_.keys : peer_areas_.first.keys;
  post(leg, request, request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM ? &keys : nullptr);
}

void VerbsLink::post_with_credit(Leg& leg, Message message, std::size_t payload_bytes,
                                 const SendRequest& request) {
  post_message(leg, message, static_cast<std::uint32_t>(payload_bytes), request);
  ++messages_posted_;
  --credits_;
  ++places_used_;
}

void VerbsLink::post_control(Message message, std::uint32_t value) {
  post_message(next_leg(), message, value, {.opcode = IBV_WR_SEND_WITH_IMM, .signalled = false});
  ++messages_posted_;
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

  Leg& leg = next_leg(payload_bytes);
  if (is_eager(payload_bytes)) {
    post_with_credit(leg, Message::eager, payload_bytes, request);
    traffic_.eager_bytes += payload_bytes;
  } else if (is_whole) {
    request.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    request.remote = peer_slot(kSlotHeaderOffset);
    post_with_credit(leg, Message::staged, payload_bytes, request);
    traffic_.staged_bytes += payload_bytes;
  } else {
    post_fragments(leg, request);
    traffic_.fragmented_bytes += payload_bytes;
  }
  end_source_with_latest_post(request.is_inline);
}

// The request has the spans of the header and the payload.
void VerbsLink::post_fragments(Leg& leg, SendRequest request) {
  ibv_sge& part = request.spans[1];
  const std::uint32_t frame_bytes = part.length;
  if (frame_bytes == 0) request.spans = request.spans.first(1);
  std::uint32_t left_bytes = frame_bytes;
  for (; left_bytes > geometry_.eager_bytes; left_bytes -= geometry_.eager_bytes) {
    part.length = geometry_.eager_bytes;
    request.signalled = false;
    post_message(leg, Message::fragment, frame_bytes, request);
    part.addr += geometry_.eager_bytes;
    request.spans = {&part, 1};
  }
  part.length = left_bytes;
  request.signalled = true;
  post_with_credit(leg, Message::fragment, frame_bytes, request);
}

void VerbsLink::announce(const FrameHeader& header, ibv_sge source, std::byte* payload) {
  const std::uint64_t bytes = source.length;
  std::memcpy(payload, &bytes, sizeof bytes);
  ibv_sge span = source_span(&header, sizeof header, sizeof bytes);
  const bool is_inline = fits_inline(sizeof bytes);
  post_with_credit(next_leg(), Message::announcement, sizeof bytes,
                   {.opcode = IBV_WR_SEND_WITH_IMM, .spans = {&span, 1}, .is_inline = is_inline});
  end_source_with_latest_post(is_inline);
  outbound_ = Outbound{source, source.length};
}

std::uint32_t VerbsLink::part_bytes(const Outbound& frame) const noexcept {
  if (grant_.address == 0) return peer_areas_.lent ? geometry_.frame_bytes : geometry_.eager_bytes;
  const auto stripe_bytes = static_cast<std::uint32_t>((frame.bytes - 1) / stripe_count_ + 1);
  return std::min(std::clamp(stripe_bytes, kLeastStripeBytes, kDirectPartBytes),
                  max_message_bytes_);
}

// Returns whether there may be another part to post.
bool VerbsLink::post_next_part(Outbound& frame) {
  if (!has_queue_room()) return false;
  const bool in_pieces = grant_.address == 0;
  ibv_sge part = frame.rest;
  part.length = std::min(part.length, part_bytes(frame));
  const bool is_last = part.length == frame.rest.length;
  // A message's completion at the peer implies that the writes before it have landed, but only
  // those of the same leg.
  const bool is_message =
      in_pieces || is_last || stripe_count_ > 1 || &choose_access_leg() != stripes_[0];
  if (credits_ == 0 && is_message) return false;
  SendRequest request{.opcode = IBV_WR_RDMA_WRITE_WITH_IMM, .spans = {&part, 1}};

  if (in_pieces && peer_areas_.lent) {
    request.remote = peer_slot(kSlotPayloadOffset);
    post_with_credit(next_leg(part.length), Message::staged_piece, part.length, request);
    traffic_.staged_bytes += part.length;
  } else if (in_pieces) {
    request.opcode = IBV_WR_SEND_WITH_IMM;
    post_with_credit(next_leg(part.length), Message::sent_piece, part.length, request);
    traffic_.fragmented_bytes += part.length;
  } else {
    const std::uint64_t in_flight =
        has_many_paths_ ? posted_ - retired_ : stripes_[0]->signalled_in_flight;
    if (in_flight >= kDirectPartsInFlight * stripe_count_) return false;
    request.remote.address = grant_.address + (frame.bytes - frame.rest.length);
    if (is_message) {
      post_with_credit(next_leg(part.length), is_last ? Message::written : Message::written_part, 0,
                       request);
    } else {
      request.opcode = IBV_WR_RDMA_WRITE;
      follows_write_ = true;
      post(*access_leg_, request, &grant_.keys);
    }
    traffic_.direct_bytes += part.length;
  }

  frame.rest.addr += part.length;
  frame.rest.length -= part.length;
  if (!is_last) return true;
  latest_post().ends_zero_copy_send = true;
  outbound_.reset();
  return false;
}

void VerbsLink::push_grant(const Grant& grant) {
  std::byte* const payload = reserve_source(kGrantPayloadBytes);
  if (payload == nullptr) {
    defer();  // the slot that it waits for may be freed by another link's completion
    return;
  }
  std::memcpy(payload, reinterpret_cast<const std::byte*>(&grant) + sizeof(FrameHeader),
              kGrantPayloadBytes);
  ibv_sge span = source_span(&grant, sizeof(FrameHeader), kGrantPayloadBytes);
  const bool is_inline = fits_inline(kGrantPayloadBytes);
  post_message(next_leg(), Message::grant, 0,
               {.opcode = IBV_WR_SEND_WITH_IMM, .spans = {&span, 1}, .is_inline = is_inline});
  ++messages_posted_;
  end_source_with_latest_post(is_inline);
  grant_owed_.reset();
}

// Whatever cannot be posted now waits for a completion, which calls this again.
void VerbsLink::push_pending() {
  if (grant_owed_ && has_queue_room()) push_grant(*grant_owed_);
  if (owes_loan_ || owes_recall_ || owes_return_) push_area_messages();
  while (!holds_write_ && outbound_ && outbound_->is_granted && post_next_part(*outbound_)) {
  }
  // Each of these returns half a window, so at most two are ever unread.
  if (credits_owed_ >= geometry_.window / 2 && has_queue_room()) post_control(Message::credit);
}

// A leg's requests complete in order, so one completion also covers the unsignalled ones before it.
void VerbsLink::retire_through(Leg& leg, std::uint32_t index) noexcept {
  const std::uint32_t end =
      leg.requests_retired + ((index - leg.requests_retired) & WorkId::kIndexMask) + 1;
  for (; leg.requests_retired != end; ++leg.requests_retired) {
    post_at(leg.posts[leg.requests_retired % kMaxSendDepth]).fate = Posted::Fate::done;
  }
  --leg.signalled_in_flight;
  retire_done();
}

void VerbsLink::retire_done() noexcept {
  for (; retired_ < posted_ && post_at(retired_).fate == Posted::Fate::done; ++retired_) {
    Posted& done = post_at(retired_);
    if (std::exchange(done.ends_zero_copy_send, false)) ++zero_copy_ended_;
    if (!done.slot) continue;
    if (std::byte* const landing = std::exchange(done.landing, nullptr)) {
      std::memcpy(landing, pool_.send_slots.block(*done.slot) + kSlotPayloadOffset,
                  done.spans[0].length);
    }
    pool_.send_slots.give_back(*std::exchange(done.slot, std::nullopt));
    --slots_held_;
  }
}

}  // namespace ringrun::detail
