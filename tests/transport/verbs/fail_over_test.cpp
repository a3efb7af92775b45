// Ports and cables that fail and return, on the strict model.
#include <cstdlib>

#include "tests/transport/verbs/model_pair.hpp"
#include "tests/transport/verbs/remote_access_check.hpp"

namespace ringrun::detail {
namespace {

using namespace std::chrono_literals;

unsigned seeds_of_faults() {
  const char* const asked = std::getenv("RINGRUN_TEST_SEEDS");
  return asked != nullptr ? static_cast<unsigned>(parse_integer(asked, "seeds", 1, INT32_MAX)) : 24;
}

class FaultyPair : public ModelPair {
 public:
  FaultyPair(const std::vector<DeviceSpec>& first, const std::vector<DeviceSpec>& second,
             unsigned seed = 1)
      : ModelPair(first, second, seed) {
    fabric.keeps_strays = true;
    for (const int side : {0, 1}) {
      VerbsSurroundings& surroundings = ends.at(side).surroundings;
      surroundings.host = fmt::format("h{}", side);
      surroundings.host_of = [](int peer) { return fmt::format("h{}", peer); };
      surroundings.warn = [this](auto& topic, auto& text) { warnings.emplace(topic, text); };
    }
  }
  explicit FaultyPair(int rails) : FaultyPair(rail_devices(1, rails), rail_devices(2, rails)) {}

  void cut_for(model::PeerInfo& card, bool takes_port_down, Instant::duration time) {
    if (outages_.emplace(&card, fabric.now() + time).second) card.cut(takes_port_down);
  }

  void advance() override {
    std::erase_if(outages_, [this](const auto& outage) {
      if (outage.second <= fabric.now()) outage.first->mend();
      return !outage.first->is_cut;
    });
    ModelPair::advance();
  }

  void idle(Scene& scene, Instant::duration time) {
    const Instant end = fabric.now() + time;
    scene.until([&] { return !scene.step() && fabric.now() >= end; });
  }

  // What each device of the first host sends of a long transfer.
  std::vector<std::size_t> mebibytes_of_transfer(Scene& scene) {
    fabric.keeps_strays = false;  // which would not be counted
    const int devices = static_cast<int>(hosts[0]->devices().size());
    for (int index = 0; index < devices; ++index) hosts[0]->card(index).sent_bytes = 0;
    scene.plan(0, {4 * kMiB, false, true, true});
    scene.run();
    std::vector<std::size_t> sent(devices);
    for (int index = 0; index < devices; ++index)
      sent[index] = hosts[0]->card(index).sent_bytes / kMiB;
    return sent;
  }

  std::map<std::string, std::string> warnings;  // by topic, of which a job prints each once

 private:
  std::map<model::PeerInfo*, Instant> outages_;
};

using Mebibytes = std::vector<std::size_t>;

TEST_CASE("a job goes on without a port, names it once, and uses it again when it returns") {
  const bool takes_port_down = GENERATE(true, false);
  const int side = GENERATE(0, 1);
  FaultyPair pair(2);
  Scene scene = pair.connect();
  pair.idle(scene, 1s);
  REQUIRE(pair.mebibytes_of_transfer(scene) == Mebibytes{2, 2});
  for (int round = 0; round < 2; ++round) {
    model::PeerInfo& card = pair.hosts.at(side)->card(1);
    card.cut(takes_port_down);
    // A rank reads its devices' events when it wakes.
    if (takes_port_down) pair.transport(side).disarm();
    const Instant start = pair.fabric.now();
    REQUIRE(pair.mebibytes_of_transfer(scene) == Mebibytes{4, 0});
    CHECK(pair.fabric.now() - start < (takes_port_down ? 2s : 10s));

    pair.idle(scene, round == 0 ? 70s : 1s);  // past the host timeout
    card.mend();
    pair.idle(scene, 2s);
    REQUIRE(pair.mebibytes_of_transfer(scene) == Mebibytes{2, 2});
  }
  REQUIRE(pair.warnings.size() == 1);
  CHECK_THAT(pair.warnings.begin()->second,
             Mentions(fmt::format("nic1 port 1 of h{}", side)) && Mentions("goes on") &&
                 Mentions(takes_port_down ? "is down" : "has failed"));

  pair.hosts.at(1 - side)->card(1).cut(true);
  pair.transport(1 - side).disarm();
  pair.idle(scene, 1s);
  CHECK(pair.warnings.contains(fmt::format("RDMA nic1 port 1 of h{}", 1 - side)));
}

TEST_CASE("a link moves to whichever two ports are left") {
  FaultyPair pair(2);
  Scene scene = pair.connect();
  pair.idle(scene, 1s);
  pair.hosts[0]->card(0).cut(false);
  pair.hosts[1]->card(1).cut(false);
  REQUIRE(pair.mebibytes_of_transfer(scene) == Mebibytes{0, 4});
  pair.hosts[0]->card(0).mend();
  pair.hosts[1]->card(1).mend();
  pair.idle(scene, 3s);
  REQUIRE(pair.mebibytes_of_transfer(scene) == Mebibytes{2, 2});
}

TEST_CASE("a job outlives one of its devices, but not the last") {
  FaultyPair pair(2);
  Scene scene = pair.connect();
  pair.idle(scene, 1s);
  const auto lose = [&](int device) {
    pair.hosts[0]->card(device).cut(false);
    model::Host::raise_event(pair.hosts[0]->card(device), IBV_EVENT_DEVICE_FATAL);
    pair.transport(0).disarm();
  };
  lose(0);
  REQUIRE(pair.mebibytes_of_transfer(scene) == Mebibytes{0, 4});
  REQUIRE(pair.warnings.size() == 1);
  REQUIRE_THROWS_WITH(lose(1), Mentions("nic1 has failed"));
}

TEST_CASE("with one port, an outage is an error only after the host timeout") {
  FaultyPair pair(1);
  model::PeerInfo& card = pair.hosts[0]->card();
  const auto exchange = [](Scene& scene) {
    conformance::plan_mixture(scene, 7, 40);
    scene.run_asleep();
  };
  SECTION("the device rides out half a minute by itself") {
    Scene scene = pair.connect();
    pair.cut_for(card, true, 29s);
    exchange(scene);
    CHECK(pair.fabric.datagrams_sent == 0);
  }
  SECTION("a longer one needs a new queue pair, and the address may have moved") {
    pair.ends[0].settings.timeout_seconds = pair.ends[1].settings.timeout_seconds = 8;
    Scene scene = pair.connect();
    pair.cut_for(card, true, 59s);
    card.spec.gids.back().index = 9;
    exchange(scene);
    REQUIRE(pair.warnings.size() == 1);
    CHECK_THAT(pair.warnings.begin()->second, Mentions("nic0 port 1 of h0") && Mentions("60 s"));
  }
  SECTION("the link is first opened during it") {
    pair.cut_for(card, false, 55s);
    Scene scene = pair.connect();
    exchange(scene);
  }
  SECTION("it lasts") {
    pair.ends[0].surroundings.host_timeout_seconds = 20;
    Scene scene = pair.connect();
    card.cut(false);
    const Instant start = pair.fabric.now();
    scene.plan(0, {.bytes = 8});
    REQUIRE_THROWS_WITH(scene.run(), Mentions("rank 1 does not answer") && Mentions("after 20 s"));
    CHECK((pair.fabric.now() - start > 20s && pair.fabric.now() - start < 31s));
  }
  SECTION("a peer that computes meanwhile is waited for") {
    Scene scene = pair.connect();
    pair.cut_for(card, false, 35s);
    scene.plan(0, {.bytes = 8});
    const Instant end = pair.fabric.now() + 120s;
    scene.until([&] { return !scene.party(0).step() && pair.fabric.now() > end; });
    scene.run();
  }
  SECTION("a path that passes notes and no payload is an error too") {
    pair.ends[0].settings.timeout_seconds = 8;
    Scene scene = pair.connect();
    pair.fabric.longest_passing_bytes = 1000;
    scene.plan(0, {.bytes = 5000});
    REQUIRE_THROWS_WITH(scene.run(), Mentions("does not answer") && Mentions("this MTU"));
  }
}

// One frame of each kind goes each way.
void plan_every_kind(Scene& scene) {
  for (const int side : {0, 1}) {
    for (const conformance::TestMessage message : {conformance::TestMessage{8, true},
                                                   {2000, true},
                                                   {20000, true},
                                                   {20000, false, true},
                                                   {70000, false, true, false},
                                                   {70000, false, true, true},
                                                   {8, true}}) {
      scene.plan(side, message);
    }
  }
}

TEST_CASE("a cut before any one packet loses and repeats nothing") {
  const int rails = GENERATE(1, 2);
  for (int packet = 0, packets = 1; packet < packets; ++packet) {
    CAPTURE(rails, packet);
    FaultyPair pair(rail_devices(1, rails), rail_devices(2, rails), packet);
    for (auto& end : pair.ends) {
      end.settings.timeout_seconds = 8;
      end.idle_links = packet % 3 == 0 ? 1 : 0;  // so that long frames go in fragments
    }
    pair.fabric.may_find_no_receive = packet % 3 == 0;
    packets = 0;
    pair.fabric.before_packet = [&] {
      if (packets++ != packet) return;
      pair.cut_for(pair.hosts.at(packet % 2)->card(packet / 2 % rails), packet % 5 != 0, 8s);
    };
    Scene scene = pair.connect();
    plan_every_kind(scene);
    scene.run_asleep();
    // The packets of the repair are cut in the next test.
    packets = std::min(packets, 60);
  }
}

TEST_CASE("cuts at random moments, also amid a repair, lose and repeat nothing") {
  const unsigned seed = GENERATE(range(1U, seeds_of_faults() + 1));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const bool are_isolated = random() % 2 == 0;
  const auto devices_of = [&](int host) {
    std::vector<DeviceSpec> devices =
        rail_devices(host, 1 + static_cast<int>(random() % 3), are_isolated);
    for (DeviceSpec& spec : devices) {
      spec.inline_bytes = random() % 4 * 80;
      spec.discards_completions = random() % 2 == 0;
      if (random() % 8 == 0) spec.max_shared_receives = 0;
    }
    return devices;
  };
  const std::array devices{devices_of(1), devices_of(2)};
  FaultyPair pair(devices[0], devices[1], seed);
  pair.fabric.lost_datagrams_percent = seed % 3 * 10;
  pair.fabric.may_find_no_receive = seed % 4 == 0;
  for (auto& end : pair.ends) {
    end.settings.timeout_seconds = 8;
    end.surroundings.host_timeout_seconds = 600;
    end.surroundings.whereabouts.cpus_of_lower_ranks.resize(random() % 3);
    end.idle_links = seed % 4 == 0 ? 1 : 0;
  }
  int cuts = 0;
  int packets_to_cut = 1 + static_cast<int>(random() % 30);
  pair.fabric.before_packet = [&] {
    if (--packets_to_cut != 0) return;
    if (cuts < 8) packets_to_cut = 1 + static_cast<int>(random() % 50);
    ++cuts;
    const int side = static_cast<int>(random() % 2);
    const int device = static_cast<int>(random() % devices.at(side).size());
    const bool takes_port_down = random() % 4 != 0;
    pair.cut_for(pair.hosts.at(side)->card(device), takes_port_down,
                 random() % 2 == 0 ? 9s : random() % 100 * 10ms);
  };
  Scene scene = pair.connect(static_cast<Protocol>(seed % 3));

  if (seed % 2 == 1) {
    conformance::check_remote_access(pair, seed, 12);
  } else {
    conformance::plan_mixture(scene, seed, 150);
    scene.until([&] {
      conformance::Party& party = scene.party(static_cast<int>(random() % 2));
      for (auto turns = random() % 4; turns > 0; --turns) {
        random() % 4 == 0 ? party.receive() : party.push();
      }
      if (random() % 16 == 0) party.transport().disarm();
      return scene.done();
    });
  }
  CHECK(cuts > 0);
}

// As when an unlock follows a put, and the target then stores to its window.
TEST_CASE("a frame finds the write before it in memory, and that write never lands again") {
  const unsigned seed = GENERATE(range(1U, seeds_of_faults() + 1));
  CAPTURE(seed);
  FaultyPair pair(rail_devices(1, 2), rail_devices(2, 2), seed);
  Scene scene = pair.connect();
  pair.idle(scene, 1s);
  std::array<std::uint64_t, 12> window{};
  const RemoteKeys keys = pair.transport(1).expose_memory(window.data(), sizeof window);
  unsigned packets = 0;
  pair.fabric.before_packet = [&] {
    if (++packets == seed % 16 + 1) pair.cut_for(pair.hosts.at(seed % 2)->card(0), true, 1s);
  };

  const std::vector<std::byte> payload(10000);  // long enough for either leg
  std::uint64_t written = 0;
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
  scene.until([&] {
    while (sent < window.size()) {
      const std::uint64_t value = sent + 1;
      const ExposedMemory cell{reinterpret_cast<std::uintptr_t>(&window.at(sent)), keys};
      if (written == sent) {
        written += pair.transport(0).remote_access(1).write(
                       reinterpret_cast<const std::byte*>(&value), sizeof value, cell) /
                   sizeof value;
      }
      if (written == sent || !pair.link(0).send_from({}, payload.data(), payload.size())) break;
      ++sent;
    }
    for (const int side : {0, 1}) {
      pair.transport(side).poll();
      pair.transport(side).disarm();
    }
    for (Frame frame{}; pair.link(1).peek(frame) == Arrival::frame; pair.link(1).release()) {
      const std::uint64_t found = std::exchange(window.at(received), 0);
      REQUIRE(found == ++received);
    }
    return received == window.size();
  });
  pair.idle(scene, 1s);
  REQUIRE(window == decltype(window){});
}

TEST_CASE("a late write of the old path does not land in a buffer that was given back") {
  int strays_landed = 0;
  for (unsigned seed = 1; seed <= 8; ++seed) {
    FaultyPair pair(rail_devices(1, 2), rail_devices(2, 2), seed);
    Scene scene = pair.connect();
    pair.idle(scene, 1s);
    scene.plan(0, {2 * kMiB, false, true, true});
    scene.until([&] { return scene.step() && scene.party(1).destination() != nullptr; });
    std::byte* const destination = scene.party(1).destination();
    pair.hosts[0]->card(1).cut(true);
    scene.until([&] { return scene.step() && pair.transport(0).traffic().direct_bytes > 0; });
    pair.transport(0).disarm();
    scene.until([&] { return scene.step() && scene.party(1).received_all(); });
    conformance::Pattern::fill(destination, 2 * kMiB, 99, 0);
    pair.hosts[0]->card(1).mend();
    pair.idle(scene, 1s);
    REQUIRE(conformance::Pattern::matches(destination, 2 * kMiB, 99, 0));
    strays_landed += pair.fabric.strays_landed;
  }
  CHECK(strays_landed > 0);
}

}  // namespace
}  // namespace ringrun::detail
