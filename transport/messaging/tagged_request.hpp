#pragma once

#include <cstddef>
#include <cstdint>

#include "transport/messaging/interruption.hpp"
#include "transport/messaging/message_packer.hpp"
#include "transport/messaging/tag_queue.hpp"

namespace ringrun::detail {

// A communicator has several spaces of messages, and none matches those of another. The top bits of
// a message's context say which it is in.
enum class MessageSpace : std::uint8_t {
  program,
  collective,
  subset,
  leaders,
  partitioned,
  groups
};
inline constexpr int kMessageSpaces = 6;
inline constexpr int kContextBits = 61;

constexpr std::uint64_t context_in(MessageSpace space, std::uint64_t context) {
  return context | std::uint64_t(space) << kContextBits;
}
constexpr MessageSpace space_of(std::uint64_t context) {
  return static_cast<MessageSpace>(context >> kContextBits);
}
constexpr std::uint64_t communicator_of(std::uint64_t context) {
  return context % (std::uint64_t{1} << kContextBits);
}

// A tagged send or receive. Its owner keeps it in place until it is done.
struct TaggedRequest {
  // As far as cancelling needs to know.
  enum class Stage : std::uint8_t {
    settled,    // it cannot be cancelled
    posted,     // a receive that waits for a message
    deferred,   // a receive that is posted once a retraction is settled
    queued,     // a send that waits for its link
    announced,  // a send that waits for a grant
    sent,       // an eager send, which may lie unmatched at the peer
    ungranted,  // a matched receive, which sends its grant once its packer is ready
  };

  std::uint64_t context = 0;
  int source = 0;  // the sender's rank in the communicator; a match replaces kAny
  int tag = 0;     // likewise
  std::byte* data = nullptr;
  std::size_t bytes = 0;     // of the buffer
  bool synchronous = false;  // a send that waits for its receive
  std::uint16_t label = 0;   // the owner's. A send's goes to its receive
  // A receive's sender, as a world rank or kAny. Once it is interrupted, the rank that was lost.
  int peer = 0;
  MessagePacker* packer = nullptr;  // if there is one, it takes the place of `data`

  bool done = false;
  bool cancelled = false;
  bool is_interrupted = false;
  // Of the message that a receive matched, which may not fit.
  bool was_unexpected = false;
  std::uint16_t message_label = 0;
  // A receive from any source fails when a member is lost, unless it is to become pending instead.
  bool outlasts_losses = false;
  bool has_unacknowledged_loss = false;
  std::size_t message_bytes = 0;

  // Unless it is negative, Matcher::finished_watches() gets it when the request is done.
  int watch = -1;

  Stage stage = Stage::settled;
  bool peer_unpacks = false;         // a granted send's receive has a packer
  bool lends_packed_buffer = false;  // a send's link reads that in place, in spite of the packer
  std::size_t moved_bytes = 0;
  std::uint64_t number = 0;          // of a send or an ungranted receive, among its link's messages
  std::uint64_t last_zero_copy = 0;  // on that link, when its last frame went
  ListPlace<TaggedRequest> place;

  bool is_truncated() const noexcept { return message_bytes > bytes; }
  bool is_pending() const noexcept { return has_unacknowledged_loss && stage == Stage::posted; }
  Interruption interruption() const noexcept {
    if (!is_interrupted) return {};
    return peer == kNoRank ? Interruption::revocation() : Interruption::loss_of(peer);
  }
  void throw_if_interrupted() const {
    if (is_interrupted) [[unlikely]] {
      interruption().throw_if_any();
    }
  }
};

using RequestList = List<TaggedRequest, &TaggedRequest::place>;
using RequestQueue = TagQueue<TaggedRequest, &TaggedRequest::place>;

}  // namespace ringrun::detail
