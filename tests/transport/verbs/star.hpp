// A hub, which is rank 0, with a link to each of many peers. Every rank has a transport of its own.
#pragma once

#include <deque>
#include <random>

#include "tests/transport/conformance.hpp"
#include "transport/verbs/transport.hpp"

namespace ringrun::detail::conformance {

class Star {
 public:
  // One link, seen from both ends.
  struct Ray {
    Ray(Star& star, int rank, std::unique_ptr<VerbsTransport> opened)
        : transport(std::move(opened)),
          inner(*star.hub, star.hub->link(rank), star.allocator(*star.hub)),
          outer(*transport, transport->link(0), star.allocator(*transport)) {}

    void plan_inward(const TestMessage& message, int count = 1) {
      plan(outer, inner, message, count);
    }
    void plan_outward(const TestMessage& message, int count = 1) {
      plan(inner, outer, message, count);
    }
    bool done() const { return inner.done() && outer.done(); }

    std::unique_ptr<VerbsTransport> transport;
    Party inner;
    Party outer;
  };

  explicit Star(
      Protocol protocol, std::function<void()> advance = [] {})
      : protocol_(protocol), advance_(std::move(advance)) {}

  void open_hub(VerbsApi& api, int expected_peers) {
    hub = VerbsTransport::open({}, protocol_, expected_peers, {}, api);
  }

  // A peer that is `crowded` has lent its only staging area to some other rank.
  Ray& add_peer(VerbsApi& api, bool crowded = false) {
    const int rank = static_cast<int>(rays.size()) + 1;
    std::unique_ptr<VerbsTransport> peer = VerbsTransport::open({}, protocol_, 1, {}, api);
    if (crowded) peer->make_offer(rank + 1, "127.0.0.1");
    const std::string offer = peer->make_offer(0, "127.0.0.1");
    peer->take_offer(0, hub->make_offer(rank, "127.0.0.1"));
    hub->take_offer(rank, offer);
    return rays.emplace_back(*this, rank, std::move(peer));
  }

  void until(const std::function<bool()>& round) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(120);
    while (!round()) {
      expect(std::chrono::steady_clock::now() < deadline, "what is due happens in the end");
      advance_();
    }
  }

  void repeat(int rounds, const std::function<void(Ray&)>& turn) {
    until([&] {
      for (Ray& ray : rays) turn(ray);
      return --rounds == 0;
    });
  }

  // No other peer makes a call meanwhile.
  void run(Ray& ray) {
    until([&] { return step(ray); });
  }

  void run() {
    until([&] { return std::ranges::count_if(rays, step) == std::ssize(rays); });
  }

  // Every rank takes its turns at random, and often leaves what has arrived unread.
  void run_mixture(unsigned seed, int messages) {
    std::mt19937 random(seed);
    const auto coin = [&] { return random() % 2 == 0; };
    for (int count = 0; count < messages; ++count) {
      Ray& ray = rays[random() % rays.size()];
      const std::size_t most_bytes = std::array{200, 3000, 30000, 150000}.at(random() % 4);
      const TestMessage message{random() % most_bytes, random() % 4 == 0, coin(), coin()};
      const int burst = random() % 16 == 0 ? 20 : 1;
      coin() ? ray.plan_inward(message, burst) : ray.plan_outward(message, burst);
    }
    until([&] {
      Ray& ray = rays[random() % rays.size()];
      for (auto turns = random() % 40; turns > 0; --turns) {
        Party& party = coin() ? ray.inner : ray.outer;
        random() % 4 == 0 ? party.receive() : party.push();
        if (coin()) advance_();
      }
      return std::ranges::all_of(rays, &Ray::done);
    });
  }

 private:
  static void plan(Party& sender, Party& receiver, const TestMessage& message, int count) {
    for (; count > 0; --count) {
      sender.will_send(message);
      receiver.will_receive(message);
    }
  }

  static bool step(Ray& ray) {
    ray.inner.step();
    ray.outer.step();
    return ray.done();
  }

  Party::Allocate allocator(VerbsTransport& transport) {
    return [this, &transport](std::size_t bytes, bool special) {
      std::byte* const memory = memory_.emplace_back(bytes).data();
      if (special) transport.register_memory(memory, bytes);
      return memory;
    };
  }

  Protocol protocol_;
  std::function<void()> advance_;
  std::deque<std::vector<std::byte>> memory_;

 public:  // last, so that they go before their memory
  std::unique_ptr<VerbsTransport> hub;
  std::deque<Ray> rays;
};

}  // namespace ringrun::detail::conformance
