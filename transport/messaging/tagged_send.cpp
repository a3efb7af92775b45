#include <algorithm>

#include "base/error.hpp"
#include "transport/messaging/peer.hpp"

namespace ringrun::detail {
namespace {

FrameHeader opening(FrameKind kind, const Transfer& transfer, std::uint32_t number = 0) {
  return {.kind = kind,
          .tag = transfer.tag,
          .context = transfer.context,
          .signature = std::uint64_t(transfer.source) << 32 | number,
          .length_bytes = transfer.bytes};
}

}  // namespace

[[gnu::flatten]] void TaggedEndpoint::send(Transfer& transfer) {
  waiting_.push(transfer);
  if (peer_.link() != nullptr) push_sends();
}

void TaggedEndpoint::push_sends() {
  while (!granted_.empty() &&
         push_payload(*granted_.front(), {.kind = kGrantedFrame}, kGrantedFrame)) {
    settle(granted_.pop());
  }
  while (!waiting_.empty() && begin_send(*waiting_.front())) {
  }
  const Link& link = *peer_.link();
  while (!settling_.empty() && link.loans_ended() >= settling_.front()->ticket && link.drained()) {
    settling_.pop().done = true;
    peer_.note_movement();
  }
}

bool TaggedEndpoint::begin_send(Transfer& transfer) {
  const FlowLimits& limits = peer_.limits();
  const std::size_t charge_bytes = transfer.bytes + kFrameChargeBytes;
  const bool is_eager = !transfer.synchronous && transfer.bytes <= limits.eager_message_bytes &&
                        budget_spent_bytes_ + charge_bytes <= limits.window_bytes;
  // The budget is charged last and only grows meanwhile, so a message that began eager stays so.
  if (is_eager) {
    if (!push_payload(transfer, opening(kMessageFrame, transfer), kMessageRestFrame)) return false;
    budget_spent_bytes_ += charge_bytes;
    settle(waiting_.pop());
    return true;
  }
  if (!peer_.link()->send_from(opening(kAnnounceFrame, transfer, announcements_), nullptr, 0))
    return false;
  transfer.ticket = announcements_++;
  announced_.push(waiting_.pop());
  peer_.note_movement();
  return true;
}

// Sends at least one frame in all. Returns whether the last has gone.
bool TaggedEndpoint::push_payload(Transfer& transfer, FrameHeader&& header, FrameKind rest_kind) {
  Link& link = *peer_.link();
  do {
    const std::byte* data = transfer.data + transfer.moved_bytes;
    std::size_t bytes = transfer.bytes - transfer.moved_bytes;
    if (bytes > link.max_frame_bytes()) {
      bytes = link.moves_directly(data, bytes) ? std::min(bytes, kMaxDirectFrameBytes)
                                               : link.max_frame_bytes();
    }
    if (transfer.moved_bytes > 0) header.kind = rest_kind;
    if (!link.send_from(header, data, bytes)) return false;
    transfer.moved_bytes += bytes;
    peer_.note_movement();
  } while (transfer.moved_bytes < transfer.bytes);
  return true;
}

void TaggedEndpoint::settle(Transfer& transfer) {
  transfer.ticket = peer_.link()->loans_begun();
  settling_.push(transfer);
}

void TaggedEndpoint::take_grant(const FrameHeader& header) {
  Transfer* transfer = announced_.take(
      [&header](const Transfer& announced) { return announced.ticket == header.signature; });
  if (transfer == nullptr) peer_.refuse_frame(header);
  transfer->bytes = std::min<std::size_t>(transfer->bytes, header.length_bytes);
  granted_.push(*transfer);
}

}  // namespace ringrun::detail
