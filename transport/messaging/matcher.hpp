// Matches tagged messages with receives. The oldest match wins, so messages never overtake.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "transport/messaging/unexpected.hpp"

namespace ringrun::detail {

inline constexpr int kAny = -1;

// A tagged send or receive. Its owner keeps it in place until it is done.
struct TaggedRequest {
  std::uint64_t context = 0;
  int source = 0;  // the sender's rank in the communicator; a match replaces kAny
  int tag = 0;     // likewise
  std::byte* data = nullptr;
  std::size_t bytes = 0;     // of the buffer
  bool synchronous = false;  // a send that waits for its receive

  bool done = false;
  bool cancelled = false;
  std::size_t message_bytes = 0;  // of the message that a receive matched, which may not fit

  TaggedRequest* next = nullptr;
  std::size_t moved_bytes = 0;
  // For a receive, its order of posting. For a send, the number of its announcement, and later that
  // of its last zero-copy send.
  std::uint64_t ticket = 0;

  bool is_truncated() const noexcept { return message_bytes > bytes; }
};

constexpr int source_of(const FrameHeader& header) {
  return static_cast<int>(header.signature >> 32);
}

class Matcher {
 public:
  explicit Matcher(UnexpectedPool& pool) : pool_(pool) {}
  Matcher(const Matcher&) = delete;
  Matcher& operator=(const Matcher&) = delete;
  ~Matcher();

  void post(TaggedRequest& receive);
  void cancel(TaggedRequest& receive);
  const UnexpectedMessage* probe(std::uint64_t context, int source, int tag);
  void forget(std::uint64_t context);
  bool has_receives() const noexcept { return posted_count_ > 0; }

  // For a message that has arrived: claim() gives the receive that it matches. If there is none,
  // keep() adds it to the unexpected messages.
  TaggedRequest* claim(const FrameHeader& header);
  void keep(UnexpectedMessage& message);

 private:
  // A queue for each source, so that a backlog from one costs the others nothing.
  struct Mailbox {
    Queue<TaggedRequest>& receives_from(int source) {
      if (source >= std::ssize(posted)) posted.resize(source + 1);
      return source == kAny ? posted_for_any : posted[source];
    }
    UnexpectedMessage* oldest_message(int source, int tag) const;

    std::vector<Queue<TaggedRequest>> posted;
    Queue<TaggedRequest> posted_for_any;
    std::vector<Queue<UnexpectedMessage>> unexpected;
    std::size_t unexpected_count = 0;
  };

  Mailbox& mailbox(std::uint64_t context);
  void look_up(std::uint64_t context);

  UnexpectedPool& pool_;
  std::unordered_map<std::uint64_t, Mailbox> mailboxes_;
  std::pair<const std::uint64_t, Mailbox>* latest_ = nullptr;
  std::size_t posted_count_ = 0;
  std::uint64_t events_ = 0;  // orders receives, and messages, across queues
};

}  // namespace ringrun::detail
