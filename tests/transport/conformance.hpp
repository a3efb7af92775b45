// What transport/link.hpp promises, as one suite that every transport must pass:
//
//   TEST_CASE("TCP links conform") {
//     TcpPair pair;  // a conformance::LinkPair; Catch2 makes a new one for each section
//     conformance::check(pair);
//   }
#pragma once

#include <poll.h>
#include <sched.h>

#include <array>
#include <chrono>
#include <random>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/transport/party.hpp"

namespace ringrun::detail::conformance {

// Two connected ends, which are ranks 0 and 1, each with a transport of its own. One thread drives
// both.
class LinkPair {
 public:
  virtual ~LinkPair() = default;

  virtual Transport& transport(int side) = 0;
  virtual Link& link(int side) = 0;

  // Memory that the transport has been told of, if it has such a thing. It outlasts the links.
  virtual std::byte* special_memory(int /*side*/, std::size_t bytes) { return plain_memory(bytes); }
  // Lets a simulated network run for a moment.
  virtual void advance() {}
  // Whether a rank that sends to a closed link gets an error, and is not just left waiting.
  virtual bool notices_closed_peer() const { return true; }

  std::byte* plain_memory(std::size_t bytes) { return memory_.emplace_back(bytes).data(); }

 private:
  std::deque<std::vector<std::byte>> memory_;
};

class Scene {
 public:
  explicit Scene(LinkPair& pair) : pair_(pair), parties_{make_party(0), make_party(1)} {}

  Party& party(int side) { return parties_.at(side); }
  std::size_t max_frame_bytes() { return party(0).link().max_frame_bytes(); }
  bool done() { return party(0).done() && party(1).done(); }

  void plan(int sender, const TestMessage& message) {
    party(sender).will_send(message);
    party(1 - sender).will_receive(message);
  }

  // Repeats `round` until it returns true.
  void until(const std::function<bool()>& round) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(120);
    while (!round()) {
      expect(std::chrono::steady_clock::now() < deadline, "what is due happens in the end");
      pair_.advance();
    }
  }

  // Repeats `round` until it has moved nothing for a while.
  void until_quiet(const std::function<bool()>& round) {
    int idle_rounds = 0;
    until([&] {
      idle_rounds = round() ? 0 : idle_rounds + 1;
      if (idle_rounds % 64 == 63) ::poll(nullptr, 0, 1);
      return idle_rounds > 256;
    });
  }

  bool step() {
    const bool moved = party(0).step();
    if (party(1).step() || moved) return true;
    ::sched_yield();
    return false;
  }

  void run() {
    until([&] {
      step();
      return done();
    });
    REQUIRE(party(1).link().zero_copy_ended() == party(1).link().zero_copy_begun());
    REQUIRE(party(0).link().zero_copy_ended() == party(0).link().zero_copy_begun());
  }

  // Each end makes calls only once its descriptor has woken it, so a lost wake-up stops the run.
  void run_asleep() {
    for (Party& each : parties_) work_until_armed(each);
    until([&] {
      for (Party& each : parties_) {
        if (!is_readable(each)) continue;
        each.transport().disarm();
        work_until_armed(each);
      }
      return done();
    });
    for (Party& each : parties_) each.transport().disarm();
    REQUIRE(done());
  }

  static bool is_readable(const Party& party) {
    pollfd source{party.transport().descriptor(), POLLIN, 0};
    return ::poll(&source, 1, 0) > 0;
  }

 private:
  Party make_party(int side) {
    return {pair_.transport(side), pair_.link(side), [this, side](std::size_t bytes, bool special) {
              return special ? pair_.special_memory(side, bytes) : pair_.plain_memory(bytes);
            }};
  }

  static void work_until_armed(Party& party) {
    for (;;) {
      while (party.step()) {
      }
      party.transport().arm();
      if (!party.step()) return;
      party.transport().disarm();
    }
  }

  LinkPair& pair_;
  std::array<Party, 2> parties_;
};

// Mostly small frames, with now and then one of a few frames' size.
inline void plan_mixture(Scene& scene, unsigned seed, int messages) {
  std::mt19937 random(seed);
  const auto coin = [&] { return random() % 2 == 0; };
  const std::size_t large_bytes = std::max(3 * scene.max_frame_bytes(), 300 * kKiB);
  for (int message = 0; message < messages; ++message) {
    const std::size_t dice = random() % 16;
    const std::size_t most_bytes = dice == 0 ? large_bytes : dice < 5 ? 12 * kKiB : 300;
    const int sender = coin() ? 0 : 1;
    scene.plan(sender, {random() % most_bytes, dice != 0 && coin(), coin(), coin()});
  }
}

inline void check_delivery(Scene& scene) {
  const std::size_t most_bytes = scene.max_frame_bytes();

  SECTION("frames of every telling size arrive whole and in order, both ways") {
    REQUIRE(most_bytes >= kKiB);
    std::vector<std::size_t> sizes{0, 1, 7, 188, 189};
    for (std::size_t edge = 8; edge < most_bytes; edge *= 2) {
      sizes.insert(sizes.end(), {edge, edge + 1});
    }
    sizes.insert(sizes.end(), {most_bytes - 1, most_bytes, most_bytes + 1, 0});
    for (const std::size_t bytes : sizes) {
      scene.plan(0, {.bytes = bytes, .in_place = true});
      scene.plan(1, {.bytes = bytes});
      scene.plan(1, {.bytes = bytes, .special_source = true, .special_destination = true});
    }
    scene.run();
  }

  SECTION("large buffers of either kind cross each other, between small frames") {
    for (const int kinds : {0, 1, 2, 3}) {
      for (const int sender : {0, 1}) {
        scene.plan(sender, {kMiB + 3, false, (kinds & 1) != 0, (kinds & 2) != 0});
        scene.plan(sender, {.bytes = 24, .in_place = true});
      }
    }
    scene.run();
  }

  SECTION("a seeded mixture arrives") {
    plan_mixture(scene, 1, 400);
    scene.run();
  }

  SECTION("thousands of small frames go one way with nothing coming back") {
    for (int frame = 0; frame < 2000; ++frame) scene.plan(0, {.bytes = 8, .in_place = true});
    scene.run();
  }

  SECTION("a frame stays until it is released, and its holder may send meanwhile") {
    scene.plan(0, {.bytes = 100, .in_place = true});
    scene.plan(0, {.bytes = 200, .in_place = true});
    Link& holder = scene.party(1).link();
    Frame held{};
    scene.until([&] {
      scene.party(0).push();
      scene.party(1).push();
      return holder.peek(held) == Arrival::frame;
    });
    for (int frame = 0; frame < 100; ++frame) scene.plan(1, {.bytes = 500, .in_place = true});
    scene.until([&] {
      scene.party(1).push();
      scene.party(0).step();
      return scene.party(0).received_all();
    });
    REQUIRE(held.payload_bytes == 100);
    REQUIRE(Pattern::matches(held.payload, 100, 0, 0));
    scene.run();
  }
}

inline void check_flow_control(Scene& scene) {
  Party& sender = scene.party(0);
  Party& receiver = scene.party(1);

  SECTION("a receiver that pauses holds the sender back, and loses nothing") {
    // The sender is given more whenever it has sent all, until it is stuck.
    const TestMessage message{.bytes = scene.max_frame_bytes(), .in_place = true};
    scene.until_quiet([&] {
      expect(sender.messages_sent() * message.bytes < 256 * kMiB, "a link buffers only so much");
      if (sender.sent_all()) scene.plan(0, message);
      return sender.push();
    });
    REQUIRE_FALSE(sender.sent_all());
    const std::size_t window = sender.messages_sent();
    const std::size_t more = std::min(10 * window, 16 * kMiB / message.bytes);
    for (std::size_t frame = 0; frame < more; ++frame) scene.plan(0, message);
    scene.run();
  }

  SECTION("what a drained link has sent arrives without its help") {
    for (const TestMessage& message :
         {TestMessage{.bytes = 8, .in_place = true}, TestMessage{.bytes = scene.max_frame_bytes()},
          TestMessage{kMiB, false, true, true}, TestMessage{kMiB, false, true, false}}) {
      scene.plan(0, message);
      scene.until([&] {
        sender.push();
        if (sender.sent_all() && sender.link().drained()) return true;
        receiver.step();
        return false;
      });
      scene.until([&] {
        receiver.step();
        return receiver.received_all();
      });
    }
    scene.run();
  }
}

inline void check_sleeping(Scene& scene) {
  SECTION("ends that sleep are woken for arrivals, for room and for the end of zero-copy sends") {
    for (int frame = 0; frame < 40; ++frame) scene.plan(0, {.bytes = scene.max_frame_bytes()});
    scene.run_asleep();
    scene.plan(1, {kMiB, false, true, true});
    scene.run_asleep();
    plan_mixture(scene, 2, 200);
    scene.run_asleep();
  }

  SECTION("an idle end is left to sleep") {
    plan_mixture(scene, 3, 20);
    scene.run_asleep();
    scene.until_quiet([&] { return scene.step(); });
    Party& idler = scene.party(0);
    // A few wake-ups may be left over from the traffic.
    bool woken = true;
    for (int nap = 0; nap < 10 && woken; ++nap) {
      idler.transport().arm();
      woken = idler.step() || Scene::is_readable(idler);
      idler.transport().disarm();
    }
    REQUIRE_FALSE(woken);
  }
}

inline void check_closing(Scene& scene, LinkPair& pair) {
  Party& sender = scene.party(0);
  Party& receiver = scene.party(1);

  SECTION("after close(), nothing more is written into a destination") {
    constexpr std::size_t kBytes = 4 * kMiB;
    scene.plan(0, {kBytes, false, true, true});
    scene.until([&] {
      sender.push();
      receiver.step();
      return receiver.destination() != nullptr || receiver.received_all();
    });
    receiver.link().close();
    if (std::byte* const destination = receiver.destination()) {
      const std::size_t bytes = std::min(kBytes, scene.max_frame_bytes());
      Pattern::fill(destination, bytes, 99, 0);
      try {
        scene.until_quiet([&] { return sender.push(); });
      } catch (const Error& error) {
        REQUIRE(error.culprit() == 1);
      }
      REQUIRE(Pattern::matches(destination, bytes, 99, 0));
    }
  }

  if (!pair.notices_closed_peer()) return;
  SECTION("sending to a closed link fails with the peer as culprit, and goes on failing") {
    receiver.link().close();
    try {
      scene.until([&] {
        if (sender.sent_all()) scene.plan(0, {.bytes = 64, .in_place = true});
        if (!sender.step()) ::poll(nullptr, 0, 1);
        return false;
      });
    } catch (const Error& error) {
      REQUIRE(error.fault() == Fault::peer_failed);
      REQUIRE(error.culprit() == 1);
    }
    REQUIRE_THROWS_AS(sender.step(), Error);
    sender.link().close();
  }
}

inline void check(LinkPair& pair) {
  Scene scene(pair);
  check_delivery(scene);
  check_flow_control(scene);
  check_sleeping(scene);
  check_closing(scene, pair);
}

}  // namespace ringrun::detail::conformance
