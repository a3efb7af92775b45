#include "transport/messaging/stream.hpp"

#include <algorithm>
#include <utility>

#include "transport/messaging/peer.hpp"

namespace ringrun::detail {

bool Stream::peek(Frame& frame, std::span<std::byte> landing) {
  awaited_ = false;
  while (kept_.empty()) {
    const Arrival arrival = peer_.peek(frame);
    if (arrival == Arrival::none) break;
    const bool is_own =
        frame.header.kind == kStreamFrame && carries(frame.header) && !peer_.is_keeping_frame();
    if (is_own && arrival == Arrival::frame) return true;
    if (is_own && frame.payload_bytes <= landing.size()) {
      peer_.link()->recv_into(landing.data());
      peer_.note_landing(*this);
    } else if (!peer_.take(frame, arrival, Drain::full)) {
      break;
    }
  }
  awaited_ = kept_.empty();
  if (awaited_) return false;
  UnexpectedMessage& unexpected = *kept_.front();
  frame = {unexpected.header, unexpected.data() + unexpected.bytes_taken,
           unexpected.bytes - unexpected.bytes_taken};
  return true;
}

void Stream::consume(const Frame& frame, std::size_t bytes) {
  const bool is_last_part = bytes == frame.payload_bytes;
  if (kept_.empty()) {
    peer_.consume(bytes, is_last_part);
  } else if (is_last_part) {
    pool_.give_back(kept_.pop());
  } else {
    kept_.front()->bytes_taken += bytes;
  }
  credit_owed_bytes_ += bytes + (is_last_part ? kFrameChargeBytes : 0);
  if (credit_owed_bytes_ >= peer_.limits().credit_batch_bytes()) {
    FrameHeader credit = header(0, std::exchange(credit_owed_bytes_, 0));
    credit.kind = kStreamCreditFrame;
    peer_.send_control(credit);
  }
}

Link* Stream::open_link(std::size_t least_window_bytes) const noexcept {
  // Up to a batch of credit may be owed and not yet sent.
  const FlowLimits& limits = peer_.limits();
  const std::size_t window_bytes =
      std::max(limits.window_bytes, least_window_bytes + limits.credit_batch_bytes());
  return unconsumed_bytes_ < window_bytes ? peer_.link() : nullptr;
}

}  // namespace ringrun::detail
