#include <future>
#include <random>
#include <thread>

#include "base/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/transport/shm/host.hpp"

namespace ringrun::detail::conformance {
namespace {

using Senders = std::vector<int>;

constexpr std::size_t kLongBytes = 32 * kKiB;

// Each sender in turn sends a short frame to rank 0, which takes it.
void take_turns(LocalRanks& ranks, const Senders& senders, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    for (const int sender : senders) {
      ranks[sender].receive();
      expect(ranks[sender].send(0, 8) && ranks[0].receive() == 1, "an empty link takes a frame");
    }
  }
}

// Those of the senders whose next frame to rank 0 does not go through its inbox.
Senders with_rings(LocalRanks& ranks, const Senders& senders) {
  Senders found;
  for (const int sender : senders) {
    ranks[0].receive();
    REQUIRE(ranks[sender].send(0, 8));
    if (!ranks[0].transport.reader().has_posts()) found.push_back(sender);
  }
  ranks[0].receive();
  return found;
}

Senders range(int first, int end) {
  Senders senders;
  for (int sender = first; sender < end; ++sender) senders.push_back(sender);
  return senders;
}

void poll_until_review(LocalRank& rank) {
  for (int poll = 0; poll < RingLender::kPollsPerReview; ++poll) rank.transport.poll();
}

int rings_of(LocalRank& rank) { return rank.transport.lender().open_rings(); }

std::size_t random_frame_bytes(std::mt19937& random) {
  return random() % ((kLongBytes >> random() % 12) + 1);
}

// Sends as the tagged layer does, which may take the link's patience.
void send_stretching(LocalRank& rank, int peer, std::size_t bytes) {
  while (!rank.send(peer, bytes)) {
    if (!rank.link(peer).stretch()) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace

TEST_CASE("Rings go to the senders that are busy") {
  LocalRanks ranks(20);

  SECTION("all six neighbours of a stencil get one") {
    take_turns(ranks, range(1, 7), 60);
    CHECK(with_rings(ranks, range(1, 20)) == range(1, 7));
  }
  SECTION("the peers of an all-to-all get none") {
    take_turns(ranks, range(1, 20), 60);
    CHECK(rings_of(ranks[0]) == 0);
  }
  SECTION("a quiet sender is woken to give its ring back, and the other's then grows") {
    take_turns(ranks, {1, 2}, 40);
    REQUIRE(rings_of(ranks[0]) == 2);
    ranks[2].transport.arm();
    for (int review = 0; review < 2; ++review) {
      take_turns(ranks, {1}, 1);
      poll_until_review(ranks[0]);
    }
    CHECK(ranks[2].is_woken());
    ranks[2].receive();
    take_turns(ranks, {1}, 20);
    CHECK(with_rings(ranks, {1, 2}) == Senders{1});
    CHECK(rings_of(ranks[0]) == 1);
    CHECK(ranks[1].flood(0, kLongBytes) >= 7);
    CHECK_FALSE(ranks[0].transport.reader().has_posts());
  }
  SECTION("a busier sender gets the ring of the quietest") {
    take_turns(ranks, range(1, 9), 60);
    REQUIRE(with_rings(ranks, range(1, 9)) == range(1, 9));
    for (int round = 0; round < 30; ++round) {
      take_turns(ranks, range(2, 10), 1);
      ranks[1].receive();
    }
    CHECK(with_rings(ranks, range(1, 10)) == range(2, 10));
  }
  SECTION("a sender that stays away with the longest ring holds up nobody") {
    take_turns(ranks, {1}, 20);
    take_turns(ranks, {2, 3}, 100);
    CHECK(ranks[2].flood(0, kLongBytes) == 4);
    CHECK(ranks[0].receive() == 4);
    take_turns(ranks, {1, 2, 3}, 40);
    CHECK(with_rings(ranks, {1, 2, 3}) == Senders{1, 2, 3});
  }
  SECTION("a flood that keeps the inbox full gets one") {
    for (int round = 0; round < 4; ++round) {
      ranks[1].flood(0, 8);
      ranks[0].receive();
    }
    CHECK(with_rings(ranks, {1}) == Senders{1});
  }
}

TEST_CASE("A rank's only peer keeps its ring") {
  LocalRanks ranks(2);
  take_turns(ranks, {1}, 1);
  for (int review = 0; review < 3; ++review) poll_until_review(ranks[0]);
  CHECK(with_rings(ranks, {1}) == Senders{1});
}

TEST_CASE("A sender that stops in the middle of a write holds up nobody") {
  LocalRanks ranks(4);
  if (GENERATE(false, true)) take_turns(ranks, {1}, 20);
  const std::size_t bytes = GENERATE(std::size_t{8}, kLongBytes);
  REQUIRE(ranks[1].begin_send(0, bytes));
  for (int round = 0; round < 40; ++round) {
    REQUIRE(ranks[2].send(0, 100));
    const std::size_t frames = ranks[3].flood(0, kLongBytes);
    REQUIRE(frames >= 2);
    REQUIRE(ranks[0].receive() == frames + 1);
    if (round % 10 == 9) poll_until_review(ranks[0]);
  }
  ranks[1].finish_send(0, bytes);
  CHECK(ranks[0].receive() == 1);
}

TEST_CASE("A full inbox") {
  LocalRanks ranks(4);
  REQUIRE(ranks[1].flood(0, kLongBytes) == 12);
  ranks[1].flood(0, 8);

  SECTION("still takes a short frame from another sender, and leaves other inboxes alone") {
    CHECK(ranks[2].send(0, 8));
    CHECK(ranks[1].flood(3, kLongBytes) == 12);
  }
  SECTION("wakes the senders that wait for it, and no others") {
    for (const int rank : {2, 3}) ranks[rank].transport.arm();
    REQUIRE_FALSE(ranks[2].send(0, 1000));
    ranks[0].receive();
    CHECK(ranks[2].is_woken());
    CHECK_FALSE(ranks[3].is_woken());
    CHECK(ranks[2].send(0, 1000));
  }
  SECTION("tells its owner whose frames are in the way") {
    ranks[0].transport.poll();
    CHECK_FALSE(ranks[0].link(1).holds_up_others());
    REQUIRE_FALSE(ranks[2].send(0, 1000));
    CHECK(ranks[0].link(1).holds_up_others());
    CHECK_FALSE(ranks[0].link(2).holds_up_others());
  }
  SECTION("lets each sender leave 128 frames or 256 KiB, which arrive with no further call") {
    for (int frame = 0; frame < 128; ++frame) send_stretching(ranks[2], 0, frame);
    for (int frame = 0; frame < 8; ++frame) send_stretching(ranks[3], 0, kLongBytes);
    CHECK_FALSE(ranks[3].link(0).stretch());
    while (ranks[0].received_from(2) < 128 || ranks[0].received_from(3) < 8) {
      ranks[0].transport.arm();
      if (ranks[0].receive() == 0) REQUIRE(ranks[0].is_woken(60'000));
      ranks[0].transport.disarm();
    }
    take_turns(ranks, {2, 3}, 20);
  }
}

TEST_CASE("Zero-copy sends to more peers than there are receipts end one by one") {
  constexpr std::size_t kBytes = 65 * kKiB;
  constexpr int kLast = Inbox::kReceipts + 1;
  LocalRanks ranks(kLast + 1);
  const auto send_block = [&ranks](int peer) {
    return ranks[0].send_block(peer, ranks[0].transport.heap().allocate(kBytes), kBytes);
  };
  for (int peer = 1; peer < kLast; ++peer) REQUIRE(send_block(peer));
  CHECK_FALSE(send_block(kLast));
  CHECK(ranks[5].receive() == 1);
  CHECK(ranks[0].transport.poll());
  CHECK(ranks[0].link(5).drained());
  REQUIRE(send_block(kLast));
  ranks[0].transport.poll();
  CHECK_FALSE(ranks[0].link(kLast).drained());
  CHECK(ranks[kLast].receive() == 1);
  ranks[0].transport.poll();
  CHECK(ranks[0].link(kLast).drained());
  CHECK_FALSE(ranks[0].link(4).drained());
}

TEST_CASE("Frames keep their order while rings come and go, in 448 KiB a rank") {
  std::mt19937 random(GENERATE(1, 2));
  LocalRanks ranks(12);
  int phases_with_rings = 0;
  for (int phase = 0; phase < 60; ++phase) {
    const int first = 1 + int(random() % 11);
    const int busy = 1 + int(random() % 11);
    for (int turn = 0; turn < 300; ++turn) {
      LocalRank& sender = ranks[1 + (first + int(random() % busy)) % 11];
      sender.send(0, random_frame_bytes(random));
      if (random() % 8 == 0) ranks[int(random() % 12)].receive();
      if (random() % (2 + phase) == 0) ranks[0].receive();
    }
    phases_with_rings += rings_of(ranks[0]) > 0 ? 1 : 0;
    if (random() % 3 == 0) poll_until_review(ranks[0]);
  }
  ranks[0].receive();
  for (int sender = 1; sender < 12; ++sender)
    CHECK(ranks[0].received_from(sender) == ranks[sender].sent_to(0));
  CHECK(phases_with_rings > 30);

  for (int sender = 0; sender < 12; ++sender) {
    for (int receiver = 0; receiver < 12; ++receiver) {
      if (sender != receiver) ranks[sender].flood(receiver, sender % 2 == 0 ? kLongBytes : kKiB);
    }
  }
  CHECK(ranks.shared_bytes() <= 12 * 448 * kKiB);
}

// They sleep with no timeout but the second look of WaitLoop::sleep, so a lost wake-up is a hang.
TEST_CASE("Threads that sleep flood each other's inboxes") {
  constexpr int kRanks = 5;
  constexpr std::size_t kFrames = 1500;
  LocalRanks ranks(kRanks);
  const auto run = [&ranks](int own) {
    LocalRank& rank = ranks[own];
    std::mt19937 random(own);
    std::size_t bytes = 0;
    std::size_t sent = 0;
    std::size_t received = 0;
    const auto step = [&] {
      const std::size_t before = sent + received;
      // Bursts to each peer in turn.
      while (sent < kFrames * (kRanks - 1) &&
             rank.send((own + 1 + int(sent / 100 % (kRanks - 1))) % kRanks, bytes)) {
        ++sent;
        bytes = random_frame_bytes(random);
      }
      received += rank.receive();
      return sent + received != before;
    };
    while (sent + received < 2 * kFrames * (kRanks - 1)) {
      if (step()) continue;
      rank.transport.arm();
      if (!step() && !rank.is_woken(1) && !step())
        expect(rank.is_woken(60'000), "a rank that sleeps is woken");
      rank.transport.disarm();
    }
  };
  std::vector<std::future<void>> threads;
  threads.reserve(kRanks);
  for (int rank = 0; rank < kRanks; ++rank)
    threads.push_back(std::async(std::launch::async, run, rank));
  for (std::future<void>& thread : threads) thread.get();
  CHECK(ranks[0].received_from(1) == kFrames);
}

}  // namespace ringrun::detail::conformance
