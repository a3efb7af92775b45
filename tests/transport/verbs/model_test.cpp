// The transport on the strict model.
#include <atomic>
#include <thread>

#include "base/mapping.hpp"
#include "tests/transport/verbs/model_pair.hpp"
#include "tests/transport/verbs/remote_access_check.hpp"
#include "transport/verbs/queue_pair.hpp"

namespace ringrun::detail {
namespace {

TEST_CASE("verbs links conform on the model") {
  const auto protocol = GENERATE(Protocol::automatic, Protocol::eager, Protocol::rendezvous);
  CAPTURE(protocol);
  ModelPair pair;
  pair.connect(protocol);
  conformance::check(pair);
}

TEST_CASE("verbs links conform on a meagre InfiniBand device") {
  const auto meagre = [](DeviceSpec& spec) {
    spec.inline_bytes = 0;
    spec.max_message_bytes = 20000;
  };
  ModelPair pair(changed(infiniband_device(7), meagre), infiniband_device(9));
  pair.connect();
  conformance::check(pair);
}

TEST_CASE("no schedule of the device or of the ranks breaks a rule") {
  const unsigned seed = GENERATE(range(1U, 25U));
  CAPTURE(seed);
  const auto vary = [&](DeviceSpec& spec) {
    spec.inline_bytes = seed % 4 * 80;
    spec.transition_timeouts = 0;
  };
  ModelPair pair(changed(roce_device("10.0.0.1"), vary), changed(roce_device("10.0.0.2"), vary),
                 seed);
  // The second end takes itself for one of many, and so offers a smaller window.
  pair.hosts[1]->lock_limit_bytes = 16 * kMiB;
  pair.ends[1].expected_peers = 1 << (seed % 12);
  Scene scene = pair.connect(static_cast<Protocol>(seed % 3));
  conformance::plan_mixture(scene, seed, 200);
  std::mt19937 random(seed);
  scene.until([&] {
    conformance::Party& party = scene.party(static_cast<int>(random() % 2));
    for (auto turns = random() % 20; turns > 0; --turns) {
      random() % 4 == 0 ? party.receive() : party.push();
      if (random() % 2 == 0) pair.advance();
    }
    return scene.done();
  });
  REQUIRE(scene.done());
}

TEST_CASE("RDMA reads and writes share a link with its frames") {
  const unsigned seed = GENERATE(range(1U, 9U));
  CAPTURE(seed);
  const auto vary = [&](DeviceSpec& spec) {
    spec.inline_bytes = seed % 4 * 80;
    if (seed == 5) spec.max_message_bytes = 20000;
  };
  ModelPair pair(changed(roce_device("10.0.0.1"), vary), changed(roce_device("10.0.0.2"), vary),
                 seed);
  pair.hosts[0]->lock_limit_bytes = 8 * kMiB;
  pair.ends[0].expected_peers = 1 << seed;
  pair.connect(static_cast<Protocol>(seed % 3));
  conformance::check_remote_access(pair, seed, 30);
}

TEST_CASE("a peer reads only memory that is exposed, and only until it is withdrawn") {
  ModelPair pair;
  pair.hosts[1]->lock_limit_bytes = 8 * kMiB;
  Scene scene = pair.connect();
  std::byte* const memory = pair.plain_memory(8 * kMiB);
  REQUIRE_THROWS_WITH(pair.transport(1).expose_memory(memory, 8 * kMiB), Mentions("ulimit -l"));
  RemoteKeys keys{};
  for (int round = 0; round < 4; ++round) {
    keys = pair.transport(1).expose_memory(memory, 3 * kMiB);
    pair.transport(1).withdraw_memory(keys);
  }
  RemoteAccess& access = pair.transport(0).remote_access(1);
  const ExposedMemory withdrawn{reinterpret_cast<std::uintptr_t>(memory), keys};
  REQUIRE(access.read(pair.plain_memory(8), 8, withdrawn) == 8);
  REQUIRE_THROWS_WITH(scene.until_quiet([&] { return pair.transport(0).poll(); }),
                      Mentions("refused access to its memory"));
}

TEST_CASE("the most messages that can be unread at once all find a receive") {
  ModelPair pair;
  Scene scene = pair.connect();
  const auto work = [&](int side) { scene.until_quiet([&] { return scene.party(side).step(); }); };
  // The first end uses its whole window, last on an announcement, and then reads nothing. It gets
  // credits, a grant, and the other end's whole window.
  for (int frame = 0; frame < 15; ++frame) scene.plan(0, {.bytes = 8});
  scene.plan(0, {kMiB, false, true, true});
  work(0);
  work(1);
  for (int frame = 0; frame < 20; ++frame) scene.plan(1, {.bytes = 8});
  work(1);
  REQUIRE(pair.hosts[0]->shared_queues.front().receives.size() <= 1);
  scene.run();
}

TEST_CASE("each protocol moves bytes its own way") {
  ModelPair pair;
  const auto send_three = [&](Protocol protocol, bool registered_destination) {
    Scene scene = pair.connect(protocol);
    scene.plan(0, {.bytes = 100});
    scene.plan(0, {.bytes = 20000});
    scene.plan(0, {kMiB, false, true, registered_destination});
    scene.run();
    const VerbsTraffic traffic = pair.transport(0).traffic();
    return std::vector{traffic.eager_bytes, traffic.staged_bytes, traffic.direct_bytes};
  };
  using Bytes = std::vector<std::uint64_t>;

  SECTION("automatic") {
    REQUIRE(send_three(Protocol::automatic, true) == Bytes{100, 20000, kMiB});
  }
  SECTION("rendezvous") {
    REQUIRE(send_three(Protocol::rendezvous, true) == Bytes{0, 20100, kMiB});
  }
  SECTION("rendezvous into memory that is not registered") {
    REQUIRE(send_three(Protocol::rendezvous, false) == Bytes{0, 20100 + kMiB, 0});
  }
  SECTION("eager") {
    REQUIRE(send_three(Protocol::eager, true) == Bytes{20100 + kMiB, 0, 0});
    REQUIRE(pair.fabric.requests.size() == 1);
    REQUIRE(pair.fabric.requests.contains(IBV_WR_SEND_WITH_IMM));
  }
}

TEST_CASE("in an exchange, a grant does not queue behind the write that goes the same way") {
  ModelPair pair;
  pair.connect();
  const auto deliver = [&] {
    for (int turn = 0; turn < 100; ++turn) pair.advance();
  };
  const auto written_bytes = [&] { return pair.transport(0).traffic().direct_bytes; };
  constexpr std::size_t kBytes = 256 * kKiB;
  for (const int side : {0, 1}) {
    REQUIRE(pair.link(side).send_from({}, pair.special_memory(side, kBytes), kBytes));
  }
  deliver();
  pair.transport(1).poll();
  pair.link(1).recv_into(pair.special_memory(1, kBytes));
  deliver();
  pair.transport(0).poll();  // finds the announcement and the grant together
  REQUIRE(written_bytes() == 0);

  SECTION("the write follows the grant") { pair.link(0).recv_into(pair.special_memory(0, kBytes)); }
  SECTION("it does not wait for a reader that stays away") { REQUIRE(pair.transport(0).poll()); }
  REQUIRE(written_bytes() == kBytes);
}

TEST_CASE("small frames go inline, are seldom signalled, and carry the credits") {
  ModelPair pair;
  Scene scene = pair.connect();
  for (int turn = 0; turn < 320; ++turn) {
    scene.plan(turn % 2, {.bytes = 8, .in_place = true});
    scene.run();
  }
  REQUIRE(pair.fabric.requests[IBV_WR_SEND_WITH_IMM] == 320);
  REQUIRE(pair.fabric.inline_requests == 320);
  REQUIRE(pair.fabric.signalled_requests == 320 / 16);
}

TEST_CASE("a queue pair reads what its peer lets it, and no more") {
  ModelPair pair;
  Device device({}, *pair.hosts[0]);
  CompletionQueue completions(device, 256);
  std::array<char, 8> text{"far"};
  const MemoryRegion region(device, text.data(), text.size(), Access::remote);
  const bool is_allowed = GENERATE(true, false);
  QueuePair reader(device, completions, {});
  QueuePair owner(device, completions, {.peer_may_read = is_allowed});
  reader.connect(owner.address());
  owner.connect(reader.address());

  ibv_sge span = region.span(4, 4);
  reader.post({.opcode = IBV_WR_RDMA_READ,
               .spans = {&span, 1},
               .remote = {region.address(), region.remote_key()}});
  std::array<ibv_wc, 1> completion{};
  while (completions.wait(completion, std::chrono::milliseconds(1)).empty()) pair.advance();
  REQUIRE(completion[0].status == (is_allowed ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR));
  REQUIRE(std::string(&text[4]) == (is_allowed ? "far" : ""));
}

TEST_CASE("faults are told in plain words") {
  ModelPair pair;
  SECTION("packets are dropped") {
    Scene scene = pair.connect();
    pair.hosts[0]->card().cut(true);
    scene.plan(0, {.bytes = 0});
    scene.plan(0, {.bytes = 20000});
    REQUIRE_THROWS_WITH(scene.run(), Mentions("rank 1 does not answer") && Mentions("10.0.0.1") &&
                                         Mentions("10.0.0.2") && Mentions("UDP port 4791") &&
                                         Mentions("port error"));
    REQUIRE_THROWS_WITH(pair.link(0).reserve(1), Mentions("rank 1 does not answer"));
  }
  SECTION("the device fails while the rank sleeps") {
    Scene scene = pair.connect();
    pair.transport(0).arm();
    pair.hosts[0]->raise_event(IBV_EVENT_DEVICE_FATAL);
    REQUIRE(Scene::is_readable(scene.party(0)));
    REQUIRE_THROWS_WITH(pair.transport(0).disarm(), Mentions("model0 has failed"));
  }
  SECTION("the device fails while the rank spins") {
    Scene scene = pair.connect();
    pair.hosts[0]->raise_event(IBV_EVENT_DEVICE_FATAL);
    REQUIRE_THROWS_WITH(scene.until([&] { return pair.transport(0).poll() && false; }),
                        Mentions("model0 has failed"));
  }
  SECTION("a destination is deregistered too early") {
    Scene scene = pair.connect();
    scene.plan(0, {kMiB, false, true, true});
    scene.until([&] { return scene.step() && scene.party(1).destination() != nullptr; });
    REQUIRE(pair.transport(1).deregister_memory(scene.party(1).destination() - 13));
    REQUIRE_THROWS_WITH(scene.run(), Mentions("rank 1 refused access"));
  }
  SECTION("the neighbour never resolves") {
    pair.hosts[0]->card().cut(false);
    Scene scene = pair.connect();
    scene.plan(0, {.bytes = 8});
    REQUIRE_THROWS_WITH(scene.until([&] { return scene.party(0).step() && false; }),
                        Mentions("No route to host") && Mentions("10.0.0.2"));
  }
}

TEST_CASE("links fit the locked-memory limit") {
  ModelPair pair;
  model::Host& host = *pair.hosts[0];
  SECTION("8 MiB serves any usual number of peers, and more than were expected") {
    host.lock_limit_bytes = 8 * kMiB;
    const int peers = GENERATE(1, 3, 15, 63, 120, 500, 1024);
    const auto transport = VerbsTransport::open({}, Protocol::automatic, peers, {}, host);
    const int links = peers < 60 ? 2 * peers + 1 : peers;
    for (int peer = 0; peer < links; ++peer) REQUIRE_NOTHROW(transport->make_offer(peer, ""));
  }
  SECTION("a limit that is too low for all peers still serves those that are used") {
    host.lock_limit_bytes = kMiB;
    const auto transport = VerbsTransport::open({}, Protocol::automatic, 5000, {}, host);
    for (int peer = 0; peer < 32; ++peer) REQUIRE_NOTHROW(transport->make_offer(peer, ""));
  }
  SECTION("64 KiB does not") {
    host.lock_limit_bytes = 64 * kKiB;
    REQUIRE_THROWS_WITH(pair.connect(), Mentions("limit is 64 KiB") && Mentions("needs at least") &&
                                            Mentions("ulimit -l"));
  }
  SECTION("registrations leave room for the links still to come") {
    host.lock_limit_bytes = 8 * kMiB;
    const auto transport = VerbsTransport::open({}, Protocol::automatic, 3, {}, host);
    std::byte* const memory = pair.plain_memory(7 * kMiB);
    REQUIRE_THROWS_WITH(transport->register_memory(memory, 7 * kMiB),
                        Mentions("7 MiB") && Mentions("limit of 8 MiB") && Mentions("ulimit -l"));
    for (int round = 0; round < 3; ++round) {
      transport->register_memory(memory, 3 * kMiB);
      REQUIRE(transport->deregister_memory(memory));
    }
  }
}

TEST_CASE("a registration lasts exactly from register to deregister") {
  ModelPair pair;
  pair.connect();
  VerbsTransport& transport = pair.transport(0);
  std::byte* const memory = pair.plain_memory(4 * kMiB);
  const auto is_direct = [&](std::size_t offset, std::size_t bytes) {
    return pair.link(0).moves_directly(memory + offset, bytes);
  };
  pair.hosts[0]->read_only = {memory, 3 * kMiB};
  transport.register_memory(memory, 3 * kMiB);
  transport.register_memory(memory + kMiB, 100);
  transport.register_memory(memory + kMiB, 0);
  REQUIRE(is_direct(2 * kMiB, kMiB));
  REQUIRE_FALSE(is_direct(2 * kMiB, kMiB + 1));
  REQUIRE_FALSE(transport.deregister_memory(memory + 1));
  REQUIRE(transport.deregister_memory(memory));
  REQUIRE_FALSE(is_direct(2 * kMiB, kMiB));
  REQUIRE(transport.deregister_memory(memory + kMiB));
  REQUIRE(transport.deregister_memory(memory + kMiB));
  REQUIRE_FALSE(transport.deregister_memory(memory + kMiB));
}

TEST_CASE("ordering is relaxed where a completion announces the data, unless that is turned off") {
  const bool is_relaxed = GENERATE(true, false);
  ModelPair pair;
  pair.ends[1].settings.relaxed_ordering = is_relaxed;
  Scene scene = pair.connect();
  scene.plan(0, {.bytes = 20000});
  scene.plan(0, {kMiB, false, true, true});
  scene.run();
  REQUIRE(pair.fabric.relaxed_writes == (is_relaxed ? 3 : 0));

  // Nothing announces a write into a window, and the later of two must stay.
  std::array<std::uint64_t, 3> values{1, 2, 0};
  std::uint64_t exposed = 0;
  const ExposedMemory remote{reinterpret_cast<std::uintptr_t>(&exposed),
                             pair.transport(1).expose_memory(&exposed, sizeof exposed)};
  RemoteAccess& access = pair.transport(0).remote_access(1);
  const auto bytes_of = [&](int index) { return reinterpret_cast<std::byte*>(&values.at(index)); };
  REQUIRE(access.write(bytes_of(0), 8, remote) + access.write(bytes_of(1), 8, remote) +
              access.read(bytes_of(2), 8, remote) ==
          24);
  scene.until([&] { return !scene.step() && access.has_ended(access.ticket()); });
  REQUIRE(values[2] == 2);
}

TEST_CASE("on an old kernel, a forked child keeps the neighbours of a registered buffer") {
  const Mapping memory = Mapping::anonymous(2 * kMiB);
  ModelPair pair;
  for (const auto& host : pair.hosts) host->is_before_linux_5_13 = true;
  pair.exchange(60);
  std::byte* const buffer = memory.data() + 100;
  pair.transport(0).register_memory(buffer, kMiB);
  pair.transport(0).register_memory(buffer + kMiB, 100);
  REQUIRE_FALSE(pair.hosts[0]->has_hidden(buffer - 1));
  REQUIRE_FALSE(pair.hosts[0]->has_hidden(buffer + kMiB));
  REQUIRE_FALSE(pair.link(0).moves_directly(buffer, kMiB / 2));
  REQUIRE(pair.link(0).moves_directly(memory.data() + page_bytes(), kMiB - page_bytes()));
  REQUIRE(pair.transport(0).deregister_memory(buffer));
}

TEST_CASE("links are added on another thread while the owner polls") {
  const auto small_queues = [](DeviceSpec& spec) { spec.max_completions = 200; };
  ModelPair pair(changed(roce_device("10.0.0.1"), small_queues));
  pair.ends[0].expected_peers = pair.ends[1].expected_peers = 500;
  Scene scene = pair.connect();
  constexpr int kLastPeer = 8;
  std::atomic<bool> paired = false;
  const std::jthread control([&] {
    for (int peer = 2; peer <= kLastPeer; ++peer) {
      const std::string offer = pair.transport(0).make_offer(peer, "");
      pair.transport(0).take_offer(peer, pair.transport(1).make_offer(peer, ""));
      pair.transport(1).take_offer(peer, offer);
    }
    paired = true;
  });
  do {
    scene.plan(0, {.bytes = 100});
    scene.run();
  } while (!paired);

  // These frames arrive before their receiver has asked for the link.
  for (int peer = 2; peer <= kLastPeer; ++peer) {
    REQUIRE(pair.transport(1).link(peer).send_from({.tag = peer}, nullptr, 0));
  }
  scene.until_quiet([&] { return scene.step(); });
  for (int peer = 2; peer <= kLastPeer; ++peer) {
    Link& link = pair.transport(0).link(peer);
    Frame frame{};
    scene.until([&] {
      pair.transport(0).poll();
      return link.peek(frame) == Arrival::frame;
    });
    REQUIRE(frame.header.tag == peer);
  }
}

}  // namespace
}  // namespace ringrun::detail
