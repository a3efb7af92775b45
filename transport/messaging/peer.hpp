// Everything that passes between this rank and one other, over their one link.
//
// A frame is best read in the link's own buffer. But an unexpected frame there blocks later frames,
// and in the end its sender. So it is copied out when it blocks a reader or another sender, and
// before the rank sleeps.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "transport/messaging/stream.hpp"
#include "transport/messaging/tagged.hpp"
#include "transport/messaging/window_handler.hpp"

namespace ringrun::detail {

// Which unexpected frames to copy out of the link.
enum class Drain : std::uint8_t {
  lazy,  // short tagged ones; all, if a receive is posted
  full,  // all
};

// What all of a rank's peers have in common.
struct PeerCommons {
  ActiveList active_peers;
  std::uint64_t movements = 0;  // counted up whenever a frame goes or is taken
  bool wants_polling = false;   // see Messenger::poll_again_soon()
  UnexpectedPool pool;
  Matcher matcher{pool};
  std::vector<FreedNotice> freed_notices;
  std::unique_ptr<WindowHandler> window_handler;
  std::unordered_map<std::uint64_t, std::vector<Peer*>> peers_with_streams;  // by context
};

// It is active while its link may have a frame, and while it has sends that have not ended.
class Peer : public ActiveList::Member {
 public:
  Peer(int rank, PeerCommons& commons)
      : Member(commons.active_peers),
        rank_(rank),
        commons_(commons),
        tagged_(*this, commons.matcher, commons.pool) {}
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  void attach(Link& link, const FlowLimits& limits) noexcept;
  Link* link() const noexcept { return link_; }  // null until it is up
  const FlowLimits& limits() const noexcept { return limits_; }
  int rank() const noexcept { return rank_; }
  bool has_received_hello() const noexcept { return has_received_hello_; }
  // It also changes with a part of a frame, if the link counts those.
  std::uint64_t movements() const noexcept {
    return movements_ + (link_ != nullptr ? link_->sent_count() + link_->received_count() : 0);
  }
  bool is_flushed() const noexcept {
    return controls_.empty() && link_ != nullptr && link_->drained();
  }

  Stream& stream(std::uint64_t context, std::uint16_t channel);
  void forget(std::uint64_t context);
  void stop_awaiting(std::uint64_t context);
  TaggedEndpoint& tagged() noexcept { return tagged_; }

  // Takes what has arrived from a rank that is lost. `stand_in` then replaces the link.
  void take_last_frames();
  void lose(Link& stand_in);
  bool is_lost() const noexcept { return is_lost_; }
  void drop_stream_frames(std::uint64_t context);
  // Whether the link may still read or write a buffer of the context's collectives.
  bool uses_buffers_of(std::uint64_t context) const noexcept;

  // Sends what is queued, and hands each frame that has arrived to its stream or receive. Returns
  // whether it is still active.
  bool progress(Drain drain);

  // For streams and the tagged endpoint.
  Arrival peek(Frame& frame);
  bool take(const Frame& frame, Arrival arrival, Drain drain);
  void consume(std::size_t bytes, bool is_last_part);
  bool is_keeping_frame() const noexcept { return keeping_ != nullptr; }
  void note_landing(const Stream& stream) noexcept { landing_ = &stream; }
  void send_control(const FrameHeader& header);
  void note_movement() noexcept {
    ++commons_.movements;
    ++movements_;
  }
  void poll_again_soon() noexcept { commons_.wants_polling = true; }
  [[noreturn]] void refuse_frame(const FrameHeader& header) const;

 private:
  bool take_if_in_the_way(const Frame& frame, Arrival arrival);
  bool keep_stream_frame(const Frame& frame, Arrival arrival, Drain drain);
  void push_controls();

  int rank_;
  PeerCommons& commons_;
  Link* link_ = nullptr;
  std::uint64_t movements_ = 0;
  FlowLimits limits_ = kHostLimits;
  std::vector<FrameHeader> controls_;     // frames without payload that found the link full
  std::size_t controls_sent_ = 0;         // at its front; fewer than half
  std::size_t consumed_bytes_ = 0;        // of the link's oldest frame
  UnexpectedMessage* keeping_ = nullptr;  // receives that frame's payload, if it is unexpected
  const Stream* landing_ = nullptr;       // or else its reader has given that payload a place
  bool is_lost_ = false;
  bool has_received_hello_ = false;
  TaggedEndpoint tagged_;
  std::map<std::pair<std::uint64_t, std::uint16_t>, Stream> streams_;
};

inline Arrival Peer::peek(Frame& frame) {
  const Arrival arrival = link_ != nullptr ? link_->peek(frame) : Arrival::none;
  if (arrival == Arrival::frame) {
    frame.payload += consumed_bytes_;
    frame.payload_bytes -= consumed_bytes_;
  }
  return arrival;
}

}  // namespace ringrun::detail
