#include <algorithm>
#include <bit>

#include "base/copy.hpp"
#include "transport/messaging/peer.hpp"

namespace ringrun::detail {
namespace {

// The longest message that is worth a loan.
constexpr std::size_t kSmallMessageBytes = 8 << 10;
// The peer unpacks one frame while the next is packed, so a message is cut into about this many.
constexpr std::size_t kPackedFrames = 8;
// A receiver that unpacks may have to land a direct frame in a buffer of its own.
constexpr std::size_t kMostUnpackedFrameBytes = 256 << 10;

FrameHeader opening(FrameKind kind, const TaggedRequest& request) {
  return {.kind = kind,
          .channel = request.label,
          .tag = request.tag,
          .context = request.context,
          .signature = static_cast<std::uint64_t>(request.source),
          .length_bytes = request.bytes};
}

}  // namespace

[[gnu::flatten]] void TaggedEndpoint::send(TaggedRequest& request) {
  if (waiting_.empty() && peer_.link() != nullptr) [[likely]] {
    if (peer_.limits().is_loopback && send_to_own_receive(request)) return;
    if (open(request)) return follow_up(request);
  }
  request.stage = TaggedRequest::Stage::queued;
  waiting_.push(request);
  peer_.activate();
}

void TaggedEndpoint::push_sends() {
  while (!granted_.empty() &&
         push_payload(*granted_.front(), {.kind = kGrantedFrame}, kGrantedFrame)) {
    granted_.front()->last_zero_copy = peer_.link()->zero_copy_begun();
    completing_.push(granted_.pop());
  }
  while (!waiting_.empty() && open(*waiting_.front())) follow_up(waiting_.pop());
  const Link& link = *peer_.link();
  while (!completing_.empty() && link.zero_copy_ended() >= completing_.front()->last_zero_copy &&
         link.drained()) {
    TaggedRequest& sent = completing_.pop();
    if (sent.packer != nullptr) sent.packer->finish();
    matcher_.finish(sent);
    peer_.note_movement();
  }
  if (!delayed_.empty()) resume_delayed();
}

// Sends the message or its announcement, and returns whether all of that has gone.
bool TaggedEndpoint::open(TaggedRequest& request) {
  const FlowLimits& limits = peer_.limits();
  if (request.synchronous || request.bytes > limits.eager_message_bytes) return announce(request);
  // The budget is charged only after the last frame, so a partly sent eager message is still eager
  // when this is called again.
  const auto charge_bytes = static_cast<std::ptrdiff_t>(request.bytes + kFrameChargeBytes);
  if (budget_spent_bytes_ + charge_bytes > static_cast<std::ptrdiff_t>(limits.window_bytes)) {
    if (request.bytes > kSmallMessageBytes || loan_ == Loan::refused) return announce(request);
    if (std::exchange(loan_, Loan::asked) != Loan::asked)
      peer_.send_control({.kind = kLoanRequestFrame});
    return false;
  }
  while (!push_payload(request, opening(kMessageFrame, request), kMessageRestFrame)) {
    if (request.packer != nullptr && !request.packer->is_ready()) return false;
    if (peer_.link()->stretch()) continue;
    // A wait that stalled on a GPU would sleep through the end of the link's patience.
    if (request.packer != nullptr) peer_.poll_again_soon();
    return false;
  }
  budget_spent_bytes_ += charge_bytes;
  request.stage = TaggedRequest::Stage::sent;
  return true;
}

[[gnu::noinline]] bool TaggedEndpoint::announce(TaggedRequest& request) {
  while (!peer_.link()->send_from(opening(kAnnounceFrame, request), nullptr, 0)) {
    if (!peer_.link()->stretch()) return false;
  }
  request.stage = TaggedRequest::Stage::announced;
  peer_.note_movement();
  return true;
}

void TaggedEndpoint::follow_up(TaggedRequest& request) {
  request.number = messages_opened_++;
  if (request.stage == TaggedRequest::Stage::sent) return await_completion(request);
  announced_.push(request, request.tag, request.number);
}

// Sends at least one frame in all. Returns whether the last has gone.
bool TaggedEndpoint::push_payload(TaggedRequest& request, FrameHeader&& header,
                                  FrameKind rest_kind) {
  if (request.packer != nullptr) return push_packed(request, header, rest_kind);
  Link& link = *peer_.link();
  do {
    const std::byte* data = request.data + request.moved_bytes;
    std::size_t bytes = request.bytes - request.moved_bytes;
    if (bytes > link.max_frame_bytes()) {
      bytes =
          std::min(bytes, request.peer_unpacks ? kMostUnpackedFrameBytes : kMaxDirectFrameBytes);
      if (!link.moves_directly(data, bytes)) bytes = std::min(bytes, link.max_frame_bytes());
    }
    if (request.moved_bytes > 0) header.kind = rest_kind;
    if (!link.send_from(header, data, bytes)) return false;
    request.moved_bytes += bytes;
    peer_.note_movement();
  } while (request.moved_bytes < request.bytes);
  return true;
}

[[gnu::noinline]] bool TaggedEndpoint::push_packed(TaggedRequest& request, FrameHeader header,
                                                   FrameKind rest_kind) {
  if (!request.packer->is_ready()) {
    peer_.poll_again_soon();
    return false;
  }
  if (rest_kind == kGrantedFrame) {
    if (!push_in_place(request)) return false;
    if (request.lends_packed_buffer && request.moved_bytes == request.bytes) return true;
  }
  Link& link = *peer_.link();
  // A power of two seldom cuts an element.
  const std::size_t frame_bytes =
      std::min(link.max_frame_bytes(), std::max(peer_.limits().least_packed_frame_bytes,
                                                std::bit_floor(request.bytes / kPackedFrames)));
  do {
    const std::size_t bytes = std::min(frame_bytes, request.bytes - request.moved_bytes);
    std::byte* room = link.reserve(bytes);
    if (room == nullptr) return false;
    request.packer->pack(request.moved_bytes, room, bytes);
    if (request.moved_bytes > 0) header.kind = rest_kind;
    link.commit(header, bytes);
    request.moved_bytes += bytes;
    peer_.note_movement();
  } while (request.moved_bytes < request.bytes);
  return true;
}

// Sends as direct frames what it can of a granted message. Returns false if the link is full.
bool TaggedEndpoint::push_in_place(TaggedRequest& request) {
  Link& link = *peer_.link();
  const std::byte* const buffer = request.packer->address_for(link, false);
  while (buffer != nullptr) {
    const std::size_t bytes =
        std::min(request.bytes - request.moved_bytes,
                 request.peer_unpacks ? kMostUnpackedFrameBytes : kMaxDirectFrameBytes);
    if (!link.moves_directly(buffer + request.moved_bytes, bytes)) break;
    if (!link.send_from({.kind = kGrantedFrame}, buffer + request.moved_bytes, bytes)) return false;
    request.lends_packed_buffer = true;
    request.moved_bytes += bytes;
    peer_.note_movement();
  }
  return true;
}

void TaggedEndpoint::await_completion(TaggedRequest& request) {
  const Link& link = *peer_.link();
  request.last_zero_copy = link.zero_copy_begun();
  if (link.zero_copy_ended() >= request.last_zero_copy && link.drained()) {
    matcher_.finish(request);
  } else {
    completing_.push(request);
    peer_.activate();
  }
}

bool TaggedEndpoint::is_reading(const TaggedRequest& send) const noexcept {
  return (send.packer == nullptr || send.lends_packed_buffer) && send.moved_bytes > 0 &&
         peer_.link()->zero_copy_ended() < peer_.link()->zero_copy_begun();
}

TaggedRequest* TaggedEndpoint::take_announced(const FrameHeader& grant) {
  TaggedRequest* request = announced_.find(grant.tag, grant.signature);
  if (request == nullptr && has_withdrawn_sends_) return nullptr;
  if (request == nullptr) peer_.refuse_frame(grant);
  announced_.remove(*request);
  request->stage = TaggedRequest::Stage::settled;
  return request;
}

void TaggedEndpoint::take_grant(const FrameHeader& header) {
  TaggedRequest* const announced = take_announced(header);
  if (announced == nullptr) return refuse_grant();
  TaggedRequest& request = *announced;
  request.bytes = std::min<std::size_t>(request.bytes, header.length_bytes);
  request.peer_unpacks = header.flags != 0;
  granted_.push(request);
  peer_.activate();
}

void TaggedEndpoint::take_credit(const FrameHeader& header) {
  budget_spent_bytes_ -= static_cast<std::ptrdiff_t>(header.length_bytes);
  if (header.kind == kLoanFrame) {
    loan_ = header.flags != 0 ? Loan::possible : Loan::refused;
  } else if (loan_ == Loan::refused) {
    loan_ = Loan::possible;
  }
}

// A message to oneself needs no frames if its receive is posted, and it overtakes none.
[[gnu::noinline]] bool TaggedEndpoint::send_to_own_receive(TaggedRequest& send) {
  if (messages_arrived_ != messages_opened_) return false;
  TaggedRequest* receive = matcher_.claim(opening(kMessageFrame, send));
  if (receive != nullptr) copy_locally(send, *receive);
  return receive != nullptr;
}

[[gnu::noinline]] void TaggedEndpoint::copy_locally(TaggedRequest& send, TaggedRequest& receive) {
  const std::size_t bytes = std::min(send.bytes, receive.bytes);
  if (send.packer != nullptr && receive.packer != nullptr) {
    receive.packer->copy_from(*send.packer, bytes);
  } else if (send.packer != nullptr) {
    send.packer->pack(0, receive.data, bytes);
  } else if (receive.packer != nullptr) {
    receive.packer->unpack(0, send.data, bytes);
  } else {
    copy_payload(receive.data, send.data, bytes);
  }
  if (send.packer != nullptr) send.packer->finish();
  matcher_.finish(send);
  end_receive(receive);
  peer_.note_movement();
}

}  // namespace ringrun::detail
