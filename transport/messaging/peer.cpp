#include "transport/messaging/peer.hpp"

#include <fmt/format.h>

#include <cstring>
#include <utility>

#include "base/error.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kCheapCopyBytes = 1024;
// So that one busy peer cannot keep a rank from the others, or from its caller.
constexpr int kFramesPerProgress = 32;

}  // namespace

Peer::~Peer() {
  if (keeping_ != nullptr) commons_.pool.give_back(*keeping_);
}

void Peer::attach(Link& link, const FlowLimits& limits) noexcept {
  link_ = &link;
  limits_ = limits;
  link.report_news_to(*this);
  note_movement();
}

[[gnu::noinline]] Stream& Peer::stream(std::uint64_t context, std::uint16_t channel) {
  const auto [found, is_new] =
      streams_.try_emplace({context, channel}, *this, commons_.pool, context, channel);
  if (is_new) commons_.peers_with_streams[context].push_back(this);
  return found->second;
}

void Peer::forget(std::uint64_t context) {
  streams_.erase(streams_.lower_bound({context, 0}), streams_.upper_bound({context, UINT16_MAX}));
}

void Peer::stop_awaiting(std::uint64_t context) {
  const auto end = streams_.upper_bound({context, UINT16_MAX});
  for (auto next = streams_.lower_bound({context, 0}); next != end; ++next)
    next->second.stop_awaiting();
}

void Peer::drop_stream_frames(std::uint64_t context) {
  const auto end = streams_.upper_bound({context, UINT16_MAX});
  for (auto next = streams_.lower_bound({context, 0}); next != end; ++next)
    next->second.drop_kept();
}

bool Peer::uses_buffers_of(std::uint64_t context) const noexcept {
  return link_ != nullptr &&
         (!link_->drained() || link_->zero_copy_ended() < link_->zero_copy_begun() ||
          (landing_ != nullptr && landing_->context() == context));
}

void Peer::take_last_frames() {
  Frame frame;
  for (Arrival arrival = peek(frame); arrival != Arrival::none; arrival = peek(frame)) {
    if (!take(frame, arrival, Drain::full)) return;
  }
}

void Peer::lose(Link& stand_in) {
  link_ = &stand_in;
  is_lost_ = true;
  controls_.clear();
  controls_sent_ = consumed_bytes_ = 0;
  landing_ = nullptr;
  if (keeping_ != nullptr) commons_.pool.give_back(*std::exchange(keeping_, nullptr));
  tagged_.lose_peer();
}

[[gnu::flatten]] bool Peer::progress(Drain drain) {
  if (link_ == nullptr) return false;
  Frame frame;
  Arrival arrival = Arrival::none;
  for (int taken = 0; taken < kFramesPerProgress; ++taken) {
    arrival = peek(frame);
    if (arrival == Arrival::none) break;
    const bool had_receives = commons_.matcher.has_receives();
    if (!take(frame, arrival, had_receives ? Drain::full : drain) &&
        !take_if_in_the_way(frame, arrival))
      break;
    // The caller has what it waited for, and a look for more could cost a cache miss.
    if (had_receives && !commons_.matcher.has_receives()) break;
  }
  if (!controls_.empty()) push_controls();
  if (tagged_.has_sends()) tagged_.push_sends();
  return arrival != Arrival::none || !controls_.empty() || tagged_.has_sends();
}

// A sender that waits for room may be the very one whose frame this rank needs first.
[[gnu::noinline]] bool Peer::take_if_in_the_way(const Frame& frame, Arrival arrival) {
  return link_->holds_up_others() && take(frame, arrival, Drain::full);
}

bool Peer::take(const Frame& frame, Arrival arrival, Drain drain) {
  const FrameHeader& header = frame.header;
  if (header.kind == kStreamFrame) {
    if (!keep_stream_frame(frame, arrival, drain)) return false;
  } else if (header.kind == kStreamCreditFrame) {
    // The communicator may have been freed since.
    const auto found = streams_.find({header.context, header.channel});
    if (found != streams_.end()) found->second.take_credit(header.length_bytes);
    link_->release();
  } else if (header.kind == kHelloFrame) {
    has_received_hello_ = true;
    link_->release();
  } else if (header.kind == kFreedFrame) {
    commons_.freed_notices.push_back({rank_, header.context, header.signature});
    link_->release();
  } else if (header.kind == kWindowFrame && commons_.window_handler) {
    commons_.window_handler->take(*this, frame, arrival);
  } else if (!tagged_.take(frame, arrival,
                           drain != Drain::lazy || header.length_bytes <= kCheapCopyBytes)) {
    return false;
  }
  note_movement();
  return true;
}

bool Peer::keep_stream_frame(const Frame& frame, Arrival arrival, Drain drain) {
  if (keeping_ == nullptr && drain == Drain::lazy) return false;
  Stream& owner = stream(frame.header.context, frame.header.channel);
  if (keeping_ == nullptr) {
    if (owner.is_awaited()) {
      note_movement();  // forces another pass, in which the reader takes the frame
      return false;
    }
    keeping_ = &commons_.pool.take(frame.header, frame.payload_bytes);
  }
  if (arrival == Arrival::header) {
    link_->recv_into(keeping_->data());
    return true;
  }
  if (frame.payload_bytes > 0 && frame.payload != keeping_->data()) {
    std::memcpy(keeping_->data(), frame.payload, frame.payload_bytes);
  }
  keeping_->bytes = frame.payload_bytes;
  owner.keep(*std::exchange(keeping_, nullptr));
  if (commons_.matcher.is_closed(context_in(MessageSpace::collective, owner.context())))
    owner.drop_kept();
  consume(frame.payload_bytes, true);
  return true;
}

void Peer::consume(std::size_t bytes, bool is_last_part) {
  consumed_bytes_ = is_last_part ? 0 : consumed_bytes_ + bytes;
  if (!is_last_part) return;
  landing_ = nullptr;
  link_->release();
}

[[gnu::noinline]] void Peer::send_control(const FrameHeader& header) {
  if (!controls_.empty() || link_ == nullptr || !link_->send_from(header, nullptr, 0)) {
    if (is_lost_) return;
    controls_.push_back(header);
    activate();
  }
}

void Peer::push_controls() {
  auto next = controls_.begin() + static_cast<std::ptrdiff_t>(controls_sent_);
  for (; next != controls_.end() && link_->send_from(*next, nullptr, 0); ++next) note_movement();
  controls_sent_ = next - controls_.begin();
  // Erasing a few at a time from a long backlog would take quadratic time.
  if (2 * controls_sent_ < controls_.size()) return;
  controls_.erase(controls_.begin(), next);
  controls_sent_ = 0;
}

[[gnu::noinline]] void Peer::refuse_frame(const FrameHeader& header) const {
  throw Error(Fault::internal,
              fmt::format("rank {} sent a frame of kind {} out of turn", rank_, header.kind),
              "check that all hosts have the same release of ringrun", rank_);
}

}  // namespace ringrun::detail
