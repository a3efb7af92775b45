// Two ranks as two threads. They sleep at once and with no timeout, so a lost wake-up is a hang.
#include <future>

#include "tests/transport/messaging/pairs.hpp"
#include "transport/messaging/wait_loop.hpp"

namespace ringrun::detail {
namespace {

using Bytes = std::vector<std::byte>;

Bytes pattern(std::size_t bytes, unsigned seed) {
  Bytes data(bytes);
  for (std::size_t index = 0; index < bytes; ++index)
    data[index] = std::byte(index * 31 + index / 251 + seed);
  return data;
}

// Keeps a message backwards, and notes the longest piece that it is asked for.
class Reverser final : public MessagePacker {
 public:
  explicit Reverser(Bytes& backwards) : backwards_(backwards) {}

  void pack(std::size_t offset_bytes, std::byte* packed, std::size_t bytes) override {
    std::copy_n(piece_at(offset_bytes, bytes), bytes, packed);
  }
  void unpack(std::size_t offset_bytes, const std::byte* packed, std::size_t bytes) override {
    std::copy_n(packed, bytes, piece_at(offset_bytes, bytes));
  }

  std::size_t longest_bytes = 0;

 private:
  Bytes::reverse_iterator piece_at(std::size_t offset_bytes, std::size_t bytes) {
    REQUIRE(offset_bytes + bytes <= backwards_.size());
    longest_bytes = std::max(longest_bytes, bytes);
    return backwards_.rbegin() + std::ptrdiff_t(offset_bytes);
  }

  Bytes& backwards_;
};

class Rank final : private Connector {
 public:
  Rank(conformance::LinkPair& pair, int rank) : rank_(rank), messenger_(rank, 2, *this) {
    messenger_.add_transport(pair.transport(rank));
    messenger_.attach(1 - rank, pair.link(rank), kHostLimits);
  }

  Peer& other() { return messenger_.peer(1 - rank_); }
  Messenger& messenger() { return messenger_; }

  TaggedRequest& send(Bytes& data, int tag, bool synchronous = false,
                      MessagePacker* packer = nullptr) {
    TaggedRequest& transfer = transfers_.emplace_back(
        TaggedRequest{1, rank_, tag, data.data(), data.size(), synchronous, 0, 0, packer});
    other().tagged().send(transfer);
    return transfer;
  }

  TaggedRequest& receive(Bytes& data, int tag, MessagePacker* packer = nullptr) {
    TaggedRequest& transfer = transfers_.emplace_back(
        TaggedRequest{1, kAny, tag, data.data(), data.size(), false, 0, 0, packer});
    messenger_.matcher().post(transfer);
    return transfer;
  }

  void until(const std::function<bool()>& test) {
    struct Condition final : WaitCondition {
      explicit Condition(const std::function<bool()>& function) : holds(function) {}
      bool is_met() override { return holds(); }
      const std::function<bool()>& holds;
    } condition(test);
    loop_.wait(condition);
  }

  TaggedRequest& finish(TaggedRequest& transfer) {
    until([&transfer] { return transfer.done; });
    return transfer;
  }

 private:
  void connect(Messenger&, int) override {}
  void poll(Messenger&) override {}

  int rank_;
  Alarm alarm_;
  Messenger messenger_;
  WaitLoop loop_{messenger_, alarm_, {.stalled_after = std::chrono::milliseconds(-1)}, false};
  std::deque<TaggedRequest> transfers_;
};

std::unique_ptr<conformance::LinkPair> some_pair() {
  const int kind = GENERATE(0, 1, 2);
  if (kind == 0) return std::make_unique<TcpPair>(Protocol::automatic);
  return std::make_unique<ShmPair>(kind == 1 ? Protocol::automatic : Protocol::rendezvous);
}

void take_turns(Rank& first, Rank& second) {
  for (int turn = 0; turn < 200; ++turn) {
    first.messenger().pass(Drain::full);
    second.messenger().pass(Drain::full);
  }
}

}  // namespace

TEST_CASE("Messages of every size cross both ways between ranks that sleep") {
  const auto pair = some_pair();
  std::array<Rank, 2> ranks{Rank(*pair, 0), Rank(*pair, 1)};
  const auto exchange = [&ranks](int side) {
    std::mt19937 random(3);
    int right = 0;
    for (unsigned round = 0; round < 300; ++round) {
      const std::size_t bytes = random() % (std::size_t{1} << random() % 19);
      Bytes outbound = pattern(bytes, round + side);
      Bytes inbound(bytes);
      TaggedRequest& send = ranks[side].send(outbound, 5, random() % 4 == 0);
      ranks[side].finish(ranks[side].receive(inbound, kAny));
      ranks[side].finish(send);
      right += inbound == pattern(bytes, round + 1 - side) ? 1 : 0;
    }
    return right;
  };
  auto second = std::async(std::launch::async, exchange, 1);
  CHECK(exchange(0) == 300);
  CHECK(second.get() == 300);
}

TEST_CASE("Unasked messages stay within the budget, and none overtakes") {
  const auto pair = some_pair();
  Rank sender(*pair, 0);
  Rank receiver(*pair, 1);
  constexpr std::size_t kBytes = 40'000;
  std::deque<Bytes> messages;
  std::vector<TaggedRequest*> sends;
  sends.reserve(60);
  for (unsigned number = 0; number < 60; ++number)
    sends.push_back(&sender.send(messages.emplace_back(pattern(kBytes, number)), 1));
  take_turns(sender, receiver);
  const auto done = std::ranges::count_if(sends, &TaggedRequest::done);
  CHECK(done > 0);
  CHECK(done * kBytes <= kHostLimits.window_bytes);

  std::deque<Bytes> received;
  while (received.size() < messages.size()) receiver.receive(received.emplace_back(kBytes), 1);
  while (!std::ranges::all_of(sends, &TaggedRequest::done)) take_turns(sender, receiver);
  take_turns(sender, receiver);
  CHECK(std::ranges::equal(received, messages));
}

TEST_CASE("A message that is too long fills its buffer and no more") {
  const auto pair = some_pair();
  Rank sender(*pair, 0);
  Rank receiver(*pair, 1);
  Bytes message = pattern(GENERATE(9, 50'000, 300'000), 0);
  Bytes buffer(message.size() - 3);
  const TaggedRequest& receive = receiver.receive(buffer, 2);
  const TaggedRequest& send = sender.send(message, 2);
  while (!send.done || !receive.done) take_turns(sender, receiver);
  CHECK(receive.message_bytes == message.size());
  CHECK(std::equal(buffer.begin(), buffer.end(), message.begin()));
}

TEST_CASE("A packer is asked for pieces, whatever the other end has") {
  const auto pair = some_pair();
  Rank sender(*pair, 0);
  Rank receiver(*pair, 1);
  const bool sender_packs = GENERATE(false, true);
  Bytes message = pattern(GENERATE(100, 20'000, 700'000), 0);
  Bytes buffer(message.size());
  Reverser packer(message);
  Reverser unpacker(buffer);
  const TaggedRequest& receive = receiver.receive(buffer, 2, sender_packs ? nullptr : &unpacker);
  const TaggedRequest& send = sender.send(message, 2, false, sender_packs ? &packer : nullptr);
  while (!send.done || !receive.done) take_turns(sender, receiver);
  CHECK(std::equal(buffer.begin(), buffer.end(), message.rbegin()));
  CHECK(packer.longest_bytes <= std::max<std::size_t>(2 << 10, message.size() / 8));
  CHECK(unpacker.longest_bytes <= 256 << 10);
}

TEST_CASE("Small messages borrow beyond the budget up to a limit, and give it back") {
  ShmPair pair(Protocol::automatic);
  Rank sender(pair, 0);
  Rank receiver(pair, 1);
  // With what it is charged for its frame, it nearly fills a power of two.
  Bytes message = pattern(7936, 0);
  constexpr std::size_t kMostMessages = (257 << 20) / 8192;
  const auto sends_at_once = [&] {
    const TaggedRequest& send = sender.send(message, 1);
    for (int turn = 0; turn < 4 && !send.done; ++turn) {
      receiver.messenger().pass(Drain::full);
      sender.messenger().pass(Drain::full);
    }
    return send.done;
  };
  std::size_t sent = 0;
  while (sent <= kMostMessages && sends_at_once()) ++sent;
  CHECK(sent == kMostMessages);

  // The message that was refused is announced, so a later one can still be received.
  Bytes buffer(message.size());
  const TaggedRequest& later = receiver.receive(buffer, 2);
  sender.send(message, 2);
  take_turns(sender, receiver);
  CHECK(later.done);

  for (int taken = 0; taken < 1000; ++taken) receiver.receive(buffer, 1);
  take_turns(sender, receiver);
  CHECK(sends_at_once());
}

TEST_CASE("A retracted message is cancelled only if both ends agree") {
  const auto pair = some_pair();
  Rank sender(*pair, 0);
  Rank receiver(*pair, 1);
  Bytes first = pattern(GENERATE(10, 100'000), 1);
  Bytes second = pattern(first.size(), 2);
  TaggedRequest& send = sender.send(first, 3);
  sender.send(second, 3);
  TaggedEndpoint& endpoint = sender.other().tagged();
  Bytes buffer(first.size());
  const TaggedRequest* receive = nullptr;
  bool is_cancelled = false;

  SECTION("the receiver has matched it") {
    receive = &receiver.receive(buffer, 3);
    REQUIRE(endpoint.retract(send));
    take_turns(sender, receiver);
  }
  SECTION("a receive comes while the receiver holds it") {
    REQUIRE(endpoint.retract(send));
    is_cancelled = GENERATE(false, true);
    // Unless the sender takes its turns, it never sees the answer.
    take_turns(is_cancelled ? sender : receiver, receiver);
    receive = &receiver.receive(buffer, 3);
    CHECK(receive->message_bytes == 0);
  }
  endpoint.settle_retraction(send);
  while (!receive->done || !send.done) take_turns(sender, receiver);
  CHECK(send.cancelled == is_cancelled);
  CHECK(buffer == (is_cancelled ? second : first));
}

TEST_CASE("A stream that nobody reads fills its window, and holds up no other") {
  const auto pair = some_pair();
  Rank sender(*pair, 0);
  Rank receiver(*pair, 1);
  const Bytes part = pattern(1000, 0);
  const auto offer = [&](Stream& stream) {
    Link* link = stream.open_link(0);
    if (link == nullptr || !link->send_from(stream.header(7, 0), part.data(), part.size()))
      return false;
    stream.note_sent(part.size());
    return true;
  };
  Stream& unread = sender.other().stream(1, 0);
  std::size_t sent_bytes = 0;
  while (unread.open_link(0) != nullptr) {
    while (offer(unread)) sent_bytes += part.size();
    take_turns(sender, receiver);
  }
  CHECK(sent_bytes <= kHostLimits.window_bytes);

  REQUIRE(offer(sender.other().stream(1, 1)));
  Frame frame;
  while (!receiver.other().stream(1, 1).peek(frame, {})) take_turns(sender, receiver);
  CHECK(frame.payload_bytes == part.size());

  Stream& late = receiver.other().stream(1, 0);
  for (; late.peek(frame, {}); late.consume(frame, frame.payload_bytes))
    sent_bytes -= frame.payload_bytes;
  CHECK(sent_bytes == 0);
  while (unread.open_link(0) == nullptr) take_turns(sender, receiver);
}

}  // namespace ringrun::detail
