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
  // rank in the communicator, and `channel` its label. Both ends number a link's messages from 0.
  kMessageFrame,        // with its first bytes
  kAnnounceFrame,       // with none, until a receive matches it
  kMessageRestFrame,    // more of the latest kMessageFrame
  kGrantFrame,          // send `length_bytes` of message `signature`; `flags`: it will be unpacked
  kGrantedFrame,        // bytes for the oldest grant
  kMessageCreditFrame,  // `length_bytes` of the budget for kMessageFrames are free again
  kLoanRequestFrame,    // that budget is spent
  kLoanFrame,           // the answer, with `length_bytes` of credit; `flags`: that is enough

  kRetractFrame,         // hold message `length_bytes`, whose other fields these are
  kRetractAnswerFrame,   // `flags`: it is held
  kRetractVerdictFrame,  // `flags`: it is cancelled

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
  std::size_t stream_frame_bytes;        // at most, since a rank forwards only whole frames
  std::size_t least_packed_frame_bytes;  // a shorter one costs more than it gains by leaving early
  // Direct frames then cost a round trip, and save a copy only if the reader has their destination.
  bool direct_frames_await_grants = false;
  bool is_loopback = false;

  std::size_t credit_batch_bytes() const noexcept { return window_bytes / 4; }
};

inline constexpr FlowLimits kHostLimits{1 << 20, 64 << 10, kMaxDirectFrameBytes, 2 << 10};
inline constexpr FlowLimits kLoopbackLimits{1 << 20,  64 << 10, kMaxDirectFrameBytes,
                                            64 << 10, false,    true};
inline constexpr FlowLimits kTcpLimits{4 << 20, 512 << 10, 128 << 10, 64 << 10};
inline constexpr FlowLimits kVerbsLimits{4 << 20, 64 << 10, kMaxDirectFrameBytes, 8 << 10, true};

}  // namespace ringrun::detail
