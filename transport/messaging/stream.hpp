// The bytes of collectives between two ranks, on one channel of one communicator.
//
// Each stream has a window of its own, so that one which nobody reads cannot starve another.
#pragma once

#include <span>

#include "transport/messaging/frames.hpp"
#include "transport/messaging/unexpected.hpp"

namespace ringrun::detail {

class Peer;

class Stream {
 public:
  Stream(Peer& peer, UnexpectedPool& pool, std::uint64_t context, std::uint16_t channel)
      : peer_(peer), pool_(pool), context_(context), channel_(channel) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { pool_.give_back(kept_); }

  Peer& peer() const noexcept { return peer_; }
  std::uint64_t context() const noexcept { return context_; }
  bool carries(const FrameHeader& header) const noexcept {
    return header.context == context_ && header.channel == channel_;
  }

  // Shows the unread part of the oldest frame. A payload that can go straight to its place is sent
  // to `landing` if it fits there; the caller then offers the same place until it has the frame.
  bool peek(Frame& frame, std::span<std::byte> landing);
  // Follows the peek() that gave `frame`. Between the two, the peer may be used only to send.
  void consume(const Frame& frame, std::size_t bytes);

  // The link, if it is up and the window has room. The window is at least `least_window_bytes`.
  Link* open_link(std::size_t least_window_bytes) const noexcept;
  FrameHeader header(std::uint64_t signature, std::uint64_t length_bytes) const noexcept {
    return {kStreamFrame, 0, channel_, 0, context_, signature, length_bytes};
  }
  void note_sent(std::size_t payload_bytes) noexcept {
    unconsumed_bytes_ += payload_bytes + kFrameChargeBytes;
  }

  // For Peer, which hands out the link's frames.
  bool is_awaited() const noexcept { return awaited_; }
  void stop_awaiting() noexcept { awaited_ = false; }
  void drop_kept() noexcept { pool_.give_back(kept_); }
  void keep(UnexpectedMessage& unexpected) noexcept { kept_.push(unexpected); }
  void take_credit(std::uint64_t bytes) noexcept { unconsumed_bytes_ -= bytes; }

 private:
  Peer& peer_;
  UnexpectedPool& pool_;
  std::uint64_t context_;
  std::uint16_t channel_;
  bool awaited_ = false;  // a reader has found nothing, and will look again
  Queue<UnexpectedMessage> kept_;
  std::size_t credit_owed_bytes_ = 0;
  std::size_t unconsumed_bytes_ = 0;
};

}  // namespace ringrun::detail
