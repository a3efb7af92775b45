// The active messages of one-sided communication. Each is one kWindowFrame, complete in itself:
//
//   context       that of the window's communicator
//   tag           the sender's rank in the window
//   flags         the Verb, with kHasRunList if the payload starts with Runs
//   channel       a detail of the verb
//   signature     the offset in the target's memory, or the number of Runs
//   length_bytes  of the data that it moves
//
// A target applies the frames of a link in order, and answers in order. So accumulates keep their
// order, and an answer proves that every frame before its request has been applied.
#pragma once

#include <algorithm>
#include <cstdint>

#include "transport/messaging/frames.hpp"

namespace ringrun::detail::mpi::rma {

enum class Verb : std::uint8_t {
  put,
  get,
  accumulate,        // the detail is from name_update()
  get_accumulate,    // likewise
  compare_and_swap,  // the payload is the replacement, and then the expected value
  flush,             // asks only for an answer
  lock,              // the detail is the LockType. The answer grants it
  unlock,            // the detail is the LockType
  ask_holders,       // from an origin whose wait for the lock has stalled
  post,
  complete,

  // From the target. The first two stand for `length_bytes` of the answers that are due.
  answer,
  refusal,  // of an access, at `signature`, to memory that is not attached; or see refuse_update()
  holders,  // the payload is the ranks that hold the lock
};

inline constexpr std::uint8_t kHasRunList = 0x80;
// What an answer without data stands for.
inline constexpr std::size_t kAcknowledgementBytes = 1;
// Of a frame that is built in a link's buffer.
inline constexpr std::size_t kMostFrameBytes = 64 << 10;

inline FrameHeader window_frame(std::uint64_t context, int sender, Verb verb,
                                std::uint16_t detail = 0) {
  return {.kind = kWindowFrame,
          .flags = static_cast<std::uint8_t>(verb),
          .channel = detail,
          .tag = sender,
          .context = context};
}

inline Verb verb_of(const FrameHeader& header) {
  return static_cast<Verb>(header.flags & ~kHasRunList);
}

// Turns an answer into the refusal of an accumulate to memory that a lost rank left half updated.
inline constexpr std::uint16_t kLostUpdater = 1;
inline void refuse_update(FrameHeader& answer, int lost_rank) {
  answer.flags = static_cast<std::uint8_t>(Verb::refusal);
  answer.channel = kLostUpdater;
  answer.signature = lost_rank;
}

// Sends the first part of these bytes, if it can without a copy. Returns its length, or 0 for now.
inline std::size_t send_part(Link& link, FrameHeader header, const std::byte* data,
                             std::size_t bytes) {
  constexpr std::size_t kMostDirectBytes = 1 << 20;  // so that other frames get their turn
  bytes = std::min(bytes, kMostDirectBytes);
  if (bytes > link.max_frame_bytes() && !link.moves_directly(data, bytes)) {
    bytes = link.max_frame_bytes();
  }
  header.length_bytes = bytes;
  return link.send_from(header, data, bytes) ? bytes : 0;
}

}  // namespace ringrun::detail::mpi::rma
