#include <algorithm>

#include "base/error.hpp"
#include "transport/messaging/peer.hpp"

namespace ringrun::detail {
namespace {

FrameHeader opening(FrameKind kind, const TaggedRequest& request, std::uint32_t number = 0) {
  return {.kind = kind,
          .tag = request.tag,
          .context = request.context,
          .signature = std::uint64_t(request.source) << 32 | number,
          .length_bytes = request.bytes};
}

}  // namespace

[[gnu::flatten]] void TaggedEndpoint::send(TaggedRequest& request) {
  waiting_.push(request);
  if (peer_.link() != nullptr) push_sends();
}

void TaggedEndpoint::push_sends() {
  while (!granted_.empty() &&
         push_payload(*granted_.front(), {.kind = kGrantedFrame}, kGrantedFrame)) {
    await_completion(granted_.pop());
  }
  while (!waiting_.empty() && begin_send(*waiting_.front())) {
  }
  const Link& link = *peer_.link();
  while (!completing_.empty() && link.zero_copy_ended() >= completing_.front()->ticket &&
         link.drained()) {
    completing_.pop().done = true;
    peer_.note_movement();
  }
}

bool TaggedEndpoint::begin_send(TaggedRequest& request) {
  const FlowLimits& limits = peer_.limits();
  const std::size_t charge_bytes = request.bytes + kFrameChargeBytes;
  const bool is_eager = !request.synchronous && request.bytes <= limits.eager_message_bytes &&
                        budget_spent_bytes_ + charge_bytes <= limits.window_bytes;
  // The budget is charged only after the last frame, so a partly sent eager message is still eager
  // when this is called again.
  if (is_eager) {
    if (!push_payload(request, opening(kMessageFrame, request), kMessageRestFrame)) return false;
    budget_spent_bytes_ += charge_bytes;
    await_completion(waiting_.pop());
    return true;
  }
  if (!peer_.link()->send_from(opening(kAnnounceFrame, request, announcements_), nullptr, 0))
    return false;
  request.ticket = announcements_++;
  announced_.push(waiting_.pop());
  peer_.note_movement();
  return true;
}

// Sends at least one frame in all. Returns whether the last has gone.
bool TaggedEndpoint::push_payload(TaggedRequest& request, FrameHeader&& header,
                                  FrameKind rest_kind) {
  Link& link = *peer_.link();
  do {
    const std::byte* data = request.data + request.moved_bytes;
    std::size_t bytes = request.bytes - request.moved_bytes;
    if (bytes > link.max_frame_bytes()) {
      bytes = link.moves_directly(data, bytes) ? std::min(bytes, kMaxDirectFrameBytes)
                                               : link.max_frame_bytes();
    }
    if (request.moved_bytes > 0) header.kind = rest_kind;
    if (!link.send_from(header, data, bytes)) return false;
    request.moved_bytes += bytes;
    peer_.note_movement();
  } while (request.moved_bytes < request.bytes);
  return true;
}

void TaggedEndpoint::await_completion(TaggedRequest& request) {
  request.ticket = peer_.link()->zero_copy_begun();
  completing_.push(request);
}

void TaggedEndpoint::take_grant(const FrameHeader& header) {
  TaggedRequest* request = announced_.take(
      [&header](const TaggedRequest& announced) { return announced.ticket == header.signature; });
  if (request == nullptr) peer_.refuse_frame(header);
  request->bytes = std::min<std::size_t>(request->bytes, header.length_bytes);
  granted_.push(*request);
}

}  // namespace ringrun::detail
