#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.hpp"
#include "transport/verbs/link.hpp"

namespace ringrun::detail {
namespace {

// Hardware frees an entry of the send queue only when a completion at or after it is polled.
constexpr std::uint32_t kSignalInterval = 16;
static_assert(kSendDepth >= kSignalInterval + kMaxWindow + kSpareReceives);

// A direct frame goes in parts, a few at a time. Posted whole, it would hold up the grant for the
// frame that the peer is waiting to send the other way.
constexpr std::uint32_t kDirectPartBytes = 512 * kKiB;
constexpr std::uint64_t kDirectPartsInFlight = 4;

}  // namespace

bool VerbsLink::has_slot() const noexcept {
  return credits_ > 0 && retired_ >= slot_free_at_[next_slot()] && has_queue_room();
}

RemoteMemory VerbsLink::peer_slot(std::size_t offset_bytes) const noexcept {
  return {peer_staging_.address + slot_offset() + offset_bytes, peer_staging_.key};
}

bool VerbsLink::fits_inline(std::size_t payload_bytes) const noexcept {
  return sizeof(FrameHeader) + payload_bytes <= endpoint_.pair.inline_bytes();
}

std::byte* VerbsLink::reserve(std::size_t /*payload_bytes*/) {
  check_health();
  if (outbound_ || !has_slot()) return nullptr;
  return endpoint_.pool.data() + slot_offset() + kSlotPayloadOffset;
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
  std::byte* const payload = reserve(bytes);
  if (payload == nullptr) return false;

  // A zero-copy send takes a round trip, which is longer than it takes to copy an eager frame.
  const MemoryRegion* region =
      bytes > geometry_.eager_bytes ? registry_.find_source(data, bytes) : nullptr;
  if (region == nullptr) {
    if (bytes > max_frame_bytes()) {
      throw Error(Fault::invalid_argument, "a buffer was deregistered while it was being sent",
                  "keep a buffer registered until its transfers are complete");
    }
    if (bytes > 0) std::memcpy(payload, data, bytes);
    post_frame(header, bytes, nullptr);
    return true;
  }

  const ibv_sge source = region->span(static_cast<std::size_t>(data - region->data()), bytes);
  ++zero_copy_begun_;
  if (bytes > max_frame_bytes()) {
    announce(header, source);
  } else {
    post_frame(header, bytes, &source);
    end_zero_copy_with_latest_post();
  }
  return true;
}

// Each request is posted alone, since only then does mlx5 take its low-latency path.
void VerbsLink::post(SendRequest request) {
  request.id = WorkId{endpoint_.link_index, false, static_cast<std::uint32_t>(posted_)}.pack();
  request.signalled = request.signalled || unsignalled_ + 1 == kSignalInterval;
  try {
    endpoint_.pair.post(request);
  } catch (const Error& error) {
    fail(error);
  }
  unsignalled_ = request.signalled ? 0 : unsignalled_ + 1;
  signalled_in_flight_ += request.signalled ? 1 : 0;
  ++posted_;
}

void VerbsLink::post_in_slot(Message message, std::size_t payload_bytes, SendRequest request) {
  request.immediate =
      Immediate{message, credits_owed_, static_cast<std::uint32_t>(payload_bytes)}.pack();
  request.signalled = !request.is_inline;
  post(request);
  if (!request.is_inline) slot_free_at_[next_slot()] = posted_;
  credits_owed_ = 0;
  --credits_;
  ++slots_used_;
}

// The payload is in the slot, unless `zero_copy` gives it.
void VerbsLink::post_frame(const FrameHeader& header, std::size_t payload_bytes,
                           const ibv_sge* zero_copy) {
  const std::size_t start = slot_offset() + kSlotHeaderOffset;
  std::memcpy(endpoint_.pool.data() + start, &header, sizeof header);
  std::array<ibv_sge, 2> spans{
      endpoint_.region.span(start, sizeof header + (zero_copy != nullptr ? 0 : payload_bytes))};
  if (zero_copy != nullptr) spans[1] = *zero_copy;
  SendRequest request{.spans = std::span(spans).first(zero_copy != nullptr ? 2 : 1),
                      .is_inline = fits_inline(payload_bytes)};

  if (protocol_ != Protocol::rendezvous && payload_bytes <= geometry_.eager_bytes) {
    request.opcode = IBV_WR_SEND_WITH_IMM;
    post_in_slot(Message::eager, payload_bytes, request);
    traffic_.eager_bytes += payload_bytes;
  } else {
    request.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    request.remote = peer_slot(kSlotHeaderOffset);
    post_in_slot(Message::staged, payload_bytes, request);
    traffic_.staged_bytes += payload_bytes;
  }
}

void VerbsLink::end_zero_copy_with_latest_post() noexcept {
  ends_zero_copy_send_[(posted_ - 1) % kSendDepth] = true;
}

void VerbsLink::announce(const FrameHeader& header, ibv_sge source) {
  const std::uint64_t bytes = source.length;
  std::byte* const slot = endpoint_.pool.data() + slot_offset();
  std::memcpy(slot + kSlotHeaderOffset, &header, sizeof header);
  std::memcpy(slot + kSlotPayloadOffset, &bytes, sizeof bytes);
  ibv_sge span =
      endpoint_.region.span(slot_offset() + kSlotHeaderOffset, sizeof header + sizeof bytes);
  post_in_slot(Message::announcement, sizeof bytes,
               {.opcode = IBV_WR_SEND_WITH_IMM,
                .spans = {&span, 1},
                .is_inline = fits_inline(sizeof bytes)});
  outbound_ = Outbound{source, std::nullopt};
}

// Returns whether there may be another part to post.
bool VerbsLink::post_next_part(Outbound& frame, Grant& grant) {
  const bool in_pieces = grant.address == 0;
  const std::uint32_t most_bytes =
      in_pieces ? geometry_.frame_bytes
                : std::min(kDirectPartBytes, endpoint_.pair.path().max_message_bytes);
  ibv_sge part = frame.rest;
  part.length = std::min(part.length, most_bytes);
  const bool is_last = part.length == frame.rest.length;
  SendRequest request{.opcode = IBV_WR_RDMA_WRITE_WITH_IMM, .spans = {&part, 1}};

  if (in_pieces) {
    if (!has_slot()) return false;
    request.remote = peer_slot(kSlotPayloadOffset);
    post_in_slot(Message::piece, part.length, request);
    traffic_.staged_bytes += part.length;
  } else {
    if (signalled_in_flight_ >= kDirectPartsInFlight) return false;
    if (is_last ? !has_slot() : !has_queue_room()) return false;
    request.remote = {grant.address, static_cast<std::uint32_t>(grant.key)};
    if (is_last) {
      // Its completion at the peer implies that the writes before it have landed.
      post_in_slot(Message::written, 0, request);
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
  end_zero_copy_with_latest_post();
  outbound_.reset();
  return false;
}

void VerbsLink::post_control(Message message, const Grant* grant) {
  SendRequest request{.opcode = IBV_WR_SEND_WITH_IMM,
                      .immediate = Immediate{message, credits_owed_, 0}.pack(),
                      .signalled = false};
  ibv_sge span{};
  if (grant != nullptr) {
    // Its place is the padding before the first slot's header.
    static_assert(sizeof(Grant) <= kSlotHeaderOffset);
    std::memcpy(endpoint_.pool.data(), grant, sizeof *grant);
    span = endpoint_.region.span(0, sizeof *grant);
    request.spans = {&span, 1};
    request.is_inline = sizeof *grant <= endpoint_.pair.inline_bytes();
    request.signalled = !request.is_inline;
  }
  post(request);
  if (request.signalled) grant_free_at_ = posted_;
  credits_owed_ = 0;
}

// Whatever cannot be posted now waits for a completion, which calls this again.
void VerbsLink::push_pending() {
  if (grant_owed_ && has_queue_room() && retired_ >= grant_free_at_) {
    post_control(Message::grant, &*grant_owed_);
    grant_owed_.reset();
  }
  while (!holds_write_ && outbound_ && outbound_->grant &&
         post_next_part(*outbound_, *outbound_->grant)) {
  }
  // Each of these returns half a window, so at most two are ever unread.
  if (credits_owed_ >= geometry_.window / 2 && has_queue_room()) {
    post_control(Message::credit, nullptr);
  }
}

void VerbsLink::resume_write() {
  if (std::exchange(holds_write_, false) && !failure_) push_pending();
}

// Sends complete in order, so one completion also retires the unsignalled ones before it.
void VerbsLink::retire_through(std::uint32_t index) noexcept {
  const std::uint64_t end = retired_ + ((index - retired_) & WorkId::kIndexMask) + 1;
  for (; retired_ < end; ++retired_) {
    if (std::exchange(ends_zero_copy_send_[retired_ % kSendDepth], false)) ++zero_copy_ended_;
    if (Landing& landing = landings_[retired_ % kSendDepth]; landing.bytes != 0) land(landing);
  }
  --signalled_in_flight_;
}

}  // namespace ringrun::detail
