// A job is no worse off for having several rails, even where they are poor or change.
#include "tests/transport/verbs/model_pair.hpp"

namespace ringrun::detail {
namespace {

using namespace std::chrono_literals;

class RailedPair : public ModelPair {
 public:
  explicit RailedPair(int rails, unsigned seed = 1)
      : ModelPair(rail_devices(1, rails), rail_devices(2, rails), seed) {
    fabric.allows_short_timeouts = true;
    for (End& end : ends) {
      end.settings.timeout_seconds = 0.5;
      end.surroundings.warn = [this](auto&, auto&) { ++warnings; };
      end.surroundings.log = [this](const std::string& deed) { deeds.push_back(deed); };
    }
  }

  // Only these ends make calls meanwhile.
  void pass(Instant::duration time, std::initializer_list<int> sides = {0, 1}) {
    for (const Instant end = fabric.now() + time; fabric.now() < end; advance()) {
      for (const int side : sides) transport(side).poll();
    }
  }

  void take_down(int side, int device) {
    hosts.at(side)->card(device).cut(true);
    transport(side).disarm();
  }

  bool stripes(Scene& scene) {
    model::Host& host = *hosts[0];
    host.card(0).sent_bytes = host.card(1).sent_bytes = 0;
    scene.plan(0, {256 * kKiB, false, true, true});
    scene.run();
    return std::min(host.card(0).sent_bytes, host.card(1).sent_bytes) >= 100 * kKiB;
  }

  int warnings = 0;
  std::vector<std::string> deeds;
};

TEST_CASE("a leg that makes room for a better one loses no frame") {
  const int sender = GENERATE(0, 1);
  int frames = 0;
  for (int ticks = 0; ticks < 70; ticks += 3) {
    CAPTURE(sender, ticks);
    RailedPair pair(2, ticks);
    Scene scene = pair.connect();
    pair.pass(500ms);
    pair.take_down(0, 0);
    pair.take_down(1, 1);
    pair.pass(1500ms);
    pair.hosts[0]->card(0).mend();
    pair.hosts[1]->card(1).mend();
    pair.pass(ticks * model::Fabric::kTick);
    pair.pass(1s, {1 - sender});

    Link& link = scene.party(sender).link();
    if (link.send_from({.tag = 7}, nullptr, 0)) {
      ++frames;
      REQUIRE(link.drained());
      pair.pass(1s, {1 - sender});
      Frame frame{};
      REQUIRE(pair.link(1 - sender).peek(frame) == Arrival::frame);
      REQUIRE(frame.header.tag == 7);
      pair.link(1 - sender).release();
    }
    pair.pass(2s);
    REQUIRE(pair.stripes(scene));
  }
  CHECK(frames > 0);
}

TEST_CASE("a peer that joins late gets the best pairs of ports at once") {
  RailedPair pair(2);
  pair.fabric.lost_datagrams_percent = 100;
  pair.connect();
  pair.pass(2s + GENERATE(range(0, 10)) * 50ms);
  pair.fabric.lost_datagrams_percent = 0;
  pair.pass(2s);
  CHECK(pair.deeds.size() == 2);
}

TEST_CASE("a leg that had nothing under way fails without holding up the others") {
  RailedPair pair(2);
  Scene scene = pair.connect();
  pair.pass(500ms);
  pair.take_down(0, 0);
  pair.pass(100ms, {0});
  CHECK(pair.link(0).reserve(8) != nullptr);
}

TEST_CASE("rails that all pass notes and no payload are an error after the host timeout") {
  RailedPair pair(GENERATE(2, 8));
  for (auto& end : pair.ends) end.surroundings.host_timeout_seconds = 5;
  Scene scene = pair.connect();
  pair.pass(500ms);
  pair.fabric.longest_passing_bytes = 1000;
  scene.plan(GENERATE(0, 1), {.bytes = 5000});
  const Instant start = pair.fabric.now();
  REQUIRE_THROWS_WITH(scene.until([&] {
    scene.step();
    return pair.fabric.now() > start + 10s;
  }),
                      Mentions("although probes pass") && Mentions("this MTU"));
  CHECK(pair.fabric.now() > start + 5s);
}

TEST_CASE("one rail that passes only short frames is tried ever more rarely") {
  RailedPair pair(2);
  for (auto& end : pair.ends) end.surroundings.host_timeout_seconds = 5;
  Scene scene = pair.connect();
  pair.hosts[0]->card(0).longest_passing_bytes = 1000;
  int late_stalls = 0;
  for (int round = 0; round < 60; ++round) {
    pair.pass(500ms);
    const Instant start = pair.fabric.now();
    scene.plan(0, {.bytes = 8});
    scene.plan(0, {.bytes = 5000});
    scene.run();
    late_stalls += round >= 30 && pair.fabric.now() - start > 400ms ? 1 : 0;
  }
  CHECK(late_stalls <= 5);
}

TEST_CASE("a rail that is shunned is used when no other is left") {
  RailedPair pair(2);
  for (auto& end : pair.ends) end.surroundings.host_timeout_seconds = 4;
  Scene scene = pair.connect();
  pair.hosts[0]->card(0).longest_passing_bytes = 1000;
  for (int round = 0; round < 40; ++round) {
    pair.pass(500ms);
    scene.plan(0, {.bytes = 5000});
    scene.run();
  }
  pair.hosts[0]->card(0).longest_passing_bytes = SIZE_MAX;
  pair.take_down(0, 1);
  const Instant start = pair.fabric.now();
  scene.plan(0, {.bytes = 5000});
  scene.run();
  CHECK(pair.fabric.now() - start < 3s);
}

TEST_CASE("addresses that are out of reach do not hold up the links to many hosts") {
  constexpr int kHosts = 16;
  model::Fabric fabric;
  fabric.seeks_neighbours = true;
  std::deque<model::Host> hosts;
  std::vector<std::unique_ptr<VerbsTransport>> ranks;
  for (int rank = 0; rank <= kHosts; ++rank) {
    std::vector<DeviceSpec> devices = rail_devices(1 + rank, 2, true);
    if (rank > 0) std::swap(devices[0].network, devices[1].network);
    ranks.push_back(
        VerbsTransport::open({}, Protocol::eager, 1, {}, hosts.emplace_back(fabric, devices)));
    if (rank == 0) continue;
    const std::string offer = ranks[rank]->make_offer(0, "");
    ranks[rank]->take_offer(0, ranks[0]->make_offer(rank, ""));
    ranks[0]->take_offer(rank, offer);
  }
  for (const Instant end = fabric.now() + 3s; fabric.now() < end;) fabric.advance();
  for (int rank = 1; rank <= kHosts; ++rank) CHECK(ranks[0]->link(rank).reserve(8) != nullptr);
  CHECK(fabric.violations.empty());
}

TEST_CASE("after close(), no leg is left or opened, even one that the link had yet to take") {
  const int side = GENERATE(0, 1);
  for (int ticks = 0; ticks < 25; ++ticks) {
    CAPTURE(side, ticks);
    RailedPair pair(2);
    pair.connect();
    Link& link = pair.link(side);
    pair.pass(ticks * model::Fabric::kTick, {});
    link.close();
    for (int later = 0; later < 30; ++later, pair.advance()) {
      REQUIRE(std::ranges::none_of(pair.fabric.pairs, [&](const model::Pair& each) {
        return model::card_of(each.context).host == pair.hosts.at(side).get() &&
               each.state >= IBV_QPS_RTR;
      }));
    }
  }
}

TEST_CASE("a job outlives a device that refuses calls before its failure is read") {
  std::vector<DeviceSpec> devices = rail_devices(1, 2);
  if (GENERATE(false, true)) devices[0].max_shared_receives = 0;
  ModelPair pair(devices, rail_devices(2, 2));
  Scene scene = pair.connect();
  scene.until_quiet([&] { return scene.step(); });
  const auto remove = [&] {
    model::PeerInfo& card = pair.hosts[0]->card(0);
    card.is_removed = card.is_cut = true;
    model::Host::raise_event(card, IBV_EVENT_DEVICE_FATAL);
  };
  SECTION("to send") { remove(); }
  SECTION("to receive") {
    scene.plan(1, {.bytes = 8});
    scene.until_quiet([&] { return scene.party(1).push(); });
    remove();
    scene.party(0).step();
  }
  SECTION("to sleep") {
    remove();
    pair.transport(0).arm();
  }
  conformance::plan_mixture(scene, 5, 20);
  scene.run();
}

TEST_CASE("the report of a port that has since returned breaks no leg") {
  RailedPair pair(2);
  Scene scene = pair.connect();
  pair.pass(500ms);
  pair.hosts[0]->card(1).cut(true);
  pair.hosts[0]->card(1).mend();
  pair.transport(0).disarm();
  pair.pass(1s);
  CHECK(pair.warnings == 0);
  CHECK(pair.stripes(scene));
}

TEST_CASE("a port that cannot be opened is left out, unless it is named or the last") {
  const auto port = [](std::uint16_t lid, std::vector<std::uint16_t> keys) {
    DeviceSpec spec = infiniband_device(lid);
    spec.name = fmt::format("ib{}", lid);
    spec.partition_keys = std::move(keys);
    return spec;
  };
  model::Fabric fabric;
  model::Host host(fabric, {port(1, {0xffff}), port(2, {0xffff, 0x8005}), port(3, {0xffff})});
  std::string deeds;
  const auto rails_of = [&](const VerbsSettings& settings) {
    VerbsSurroundings surroundings;
    surroundings.log = [&](const std::string& deed) { deeds += deed; };
    return VerbsTransport::open(settings, Protocol::automatic, 1, {}, host, surroundings)
        ->describe(1);
  };
  CHECK(rails_of({.pkey_index = 1}) == "ib2 port 1");
  CHECK_THAT(deeds, Mentions("leaves out ib1") && Mentions("leaves out ib3"));
  CHECK_THROWS_WITH(rails_of({.device = "ib2,ib3", .pkey_index = 1}),
                    Mentions("ib3 port 1 has no"));
  CHECK_THROWS_WITH(rails_of({.pkey_index = 2}), Mentions("no partition key"));
}

TEST_CASE("a direct transfer over one of several paths needs no receiver once it is granted") {
  std::vector<DeviceSpec> devices = rail_devices(1, 2);
  for (DeviceSpec& spec : devices) spec.max_message_bytes = 64 * kKiB;
  ModelPair pair(devices, rail_devices(2, 1));
  Scene scene = pair.connect();
  scene.until_quiet([&] { return scene.step(); });
  scene.plan(0, {2 * kMiB, false, true, true});  // twice as many parts as credits
  scene.until([&] { return scene.step() && scene.party(1).destination() != nullptr; });
  scene.until_quiet([&] { return scene.party(0).push(); });
  CHECK(pair.link(0).zero_copy_ended() == 1);
  scene.run();
}

}  // namespace
}  // namespace ringrun::detail
