// Pairs tagged messages with receives: the oldest that fits wins, so nothing overtakes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "transport/messaging/parcel.hpp"

namespace ringrun::detail {

inline constexpr int kAny = -1;

// A tagged send or receive. Its owner keeps it in place until it is done.
struct Transfer {
  std::uint64_t context = 0;
  int source = 0;  // the sender's rank in the communicator; a match replaces kAny
  int tag = 0;     // likewise
  std::byte* data = nullptr;
  std::size_t bytes = 0;     // of the buffer
  bool synchronous = false;  // a send that waits for its receive

  bool done = false;
  bool cancelled = false;
  std::size_t message_bytes = 0;  // of the message that a receive matched, which may not fit

  Transfer* next = nullptr;
  std::size_t moved_bytes = 0;
  // A receive's place in line. A send's number while it is announced, and later its last loan.
  std::uint64_t ticket = 0;

  bool is_truncated() const noexcept { return message_bytes > bytes; }
};

constexpr int source_of(const FrameHeader& header) {
  return static_cast<int>(header.signature >> 32);
}

class Matcher {
 public:
  explicit Matcher(ParcelPool& pool) : pool_(pool) {}
  Matcher(const Matcher&) = delete;
  Matcher& operator=(const Matcher&) = delete;
  ~Matcher();

  void post(Transfer& receive);
  void cancel(Transfer& receive);
  const Parcel* probe(std::uint64_t context, int source, int tag);
  void forget(std::uint64_t context);
  bool has_receives() const noexcept { return posted_count_ > 0; }

  // For a message that has arrived: the receive that it matches, or else a place to keep it.
  Transfer* claim(const FrameHeader& header);
  void keep(Parcel& message);

 private:
  // A queue for each source, so that a backlog from one costs the others nothing.
  struct Mailbox {
    Queue<Transfer>& receives_from(int source) {
      if (source >= std::ssize(posted)) posted.resize(source + 1);
      return source == kAny ? posted_for_any : posted[source];
    }
    Parcel* oldest_message(int source, int tag) const;

    std::vector<Queue<Transfer>> posted;
    Queue<Transfer> posted_for_any;
    std::vector<Queue<Parcel>> unexpected;
    std::size_t unexpected_count = 0;
  };

  Mailbox& mailbox(std::uint64_t context);
  void look_up(std::uint64_t context);

  ParcelPool& pool_;
  std::unordered_map<std::uint64_t, Mailbox> mailboxes_;
  std::pair<const std::uint64_t, Mailbox>* latest_ = nullptr;
  std::size_t posted_count_ = 0;
  std::uint64_t events_ = 0;  // orders receives, and messages, across queues
};

}  // namespace ringrun::detail
