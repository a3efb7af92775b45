// What the fields of a frame's header mean.
#pragma once

#include <cstddef>
#include <cstdint>

#include "transport/link.hpp"

namespace ringrun::detail {

enum FrameKind : std::uint8_t {
  kHelloFrame,  // proves that a new link works

  // A collective's bytes. `context` and `channel` name the stream; the other fields are the
  // engine's.
  kStreamFrame,
  kStreamCreditFrame,  // `length_bytes` more of that stream have been consumed

  // A tagged message of `length_bytes` begins in one of two ways. `signature` holds the sender's
  // rank in the communicator, and below it a number for the grant to quote.
  kMessageFrame,        // with its first bytes
  kAnnounceFrame,       // with none, until a receive matches it
  kMessageRestFrame,    // more of the latest kMessageFrame
  kGrantFrame,          // send `length_bytes` of the announced message
  kGrantedFrame,        // bytes for the oldest grant
  kMessageCreditFrame,  // `length_bytes` of the budget for kMessageFrames are free again

  kFreedFrame,  // the sender has freed communicator `context`, whose last digest was `signature`

  kWindowFrame,  // all its fields are the WindowHandler's
};

// A kFreedFrame that has arrived.
struct FreedNotice {
  int sender = 0;
  std::uint64_t context = 0;
  std::uint64_t digest = 0;
};

// Flow control charges each frame this much beyond its payload, so that empty ones count too.
inline constexpr std::size_t kFrameChargeBytes = 256;

// Both ends of a link use the same limits.
struct FlowLimits {
  std::size_t window_bytes;  // unconsumed, for each stream and for tagged messages together
  std::size_t eager_message_bytes;
  std::size_t stream_frame_bytes;  // at most, since a rank forwards only whole frames
  // Direct frames then cost a round trip, and save a copy only if the reader has their destination.
  bool direct_frames_await_grants = false;

  std::size_t credit_batch_bytes() const noexcept { return window_bytes / 4; }
};

inline constexpr FlowLimits kHostLimits{1 << 20, 64 << 10, kMaxDirectFrameBytes};
inline constexpr FlowLimits kTcpLimits{4 << 20, 512 << 10, 128 << 10};
inline constexpr FlowLimits kVerbsLimits{4 << 20, 64 << 10, kMaxDirectFrameBytes, true};

}  // namespace ringrun::detail
