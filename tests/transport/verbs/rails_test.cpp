// The choice of rails, and striping over them, on the strict model.
#include "tests/transport/verbs/model_pair.hpp"
#include "tests/transport/verbs/remote_access_check.hpp"
#include "tests/transport/verbs/system_files.hpp"
#include "transport/verbs/geometry.hpp"

namespace ringrun::detail {
namespace {

CpuMask cpu_range(int first, int last) {
  CpuMask cpus;
  for (int cpu = first; cpu <= last; ++cpu) cpus.set(cpu);
  return cpus;
}

std::string bus_id_of_gpu(int gpu) { return fmt::format("0000:{}A:00.0", gpu); }

// Two sockets of two NUMA nodes with 8 CPUs each. Each node has a root complex with two switches,
// and each switch has a GPU and a NIC. The NICs are numbered against the order of the GPUs.
void describe_training_host(const SystemFiles& files) {
  constexpr std::array kDistances{"10 12 32 32", "12 10 32 32", "32 32 10 12", "32 32 12 10"};
  for (int node = 0; node < 4; ++node) {
    const std::string folder = fmt::format("/sys/devices/system/node/node{}/", node);
    files.write(folder + "cpulist", fmt::format("{}-{},{}", 8 * node, 8 * node + 6, 8 * node + 7));
    files.write(folder + "distance", kDistances.at(node));
  }
  for (int gpu = 0; gpu < 8; ++gpu) {
    const std::string bridge =
        fmt::format("/sys/devices/pci0000:{0}0/0000:{0}0:0{1}.0/0000:{1}1:00.0", gpu / 2, gpu);
    const std::string own = fmt::format("{0}/0000:{1}2:00.0/0000:{1}a:00.0", bridge, gpu);
    const std::string nic = fmt::format("{0}/0000:{1}2:01.0/0000:{1}b:00.0", bridge, gpu);
    for (const std::string& folder : {own, nic}) {
      files.write(folder + "/numa_node", std::to_string(gpu / 2));
    }
    files.link(fmt::format("/sys/bus/pci/devices/0000:{}a:00.0", gpu), own);
    files.link(fmt::format("/sys/class/infiniband/nic{}/device", 7 - gpu), nic);
  }
}

// Lets the ends find their paths.
void settle(Scene& scene) {
  scene.until_quiet([&] { return scene.step(); });
}

// Of the bytes that were sent since the last call.
std::vector<int> percent_by_device(model::Host& host) {
  std::vector<int> shares(host.devices().size());
  std::size_t all_bytes = 0;
  for (int index = 0; index < std::ssize(shares); ++index) all_bytes += host.card(index).sent_bytes;
  for (int index = 0; index < std::ssize(shares); ++index) {
    const std::size_t bytes = std::exchange(host.card(index).sent_bytes, 0);
    shares[index] = static_cast<int>((100 * bytes + all_bytes / 2) / all_bytes);
  }
  return shares;
}

TEST_CASE("on a host with eight NICs, each rank takes its nearest") {
  model::Fabric fabric;
  model::Host host(fabric, rail_devices(1, 8));
  const SystemFiles files(host);
  describe_training_host(files);
  Whereabouts rank;
  const auto rails_of = [&](const VerbsSettings& settings = {}) {
    std::string text =
        VerbsTransport::open(settings, Protocol::automatic, 1, {}, host, {rank})->describe(1);
    for (std::size_t at; (at = text.find(" port 1")) != std::string::npos;) text.erase(at, 7);
    rank.cpus_of_lower_ranks.push_back(rank.cpus);
    return text;
  };

  SECTION("by its GPU, wherever its CPUs are") {
    rank.cpus = cpu_range(0, 7);
    for (int gpu = 0; gpu < 8; ++gpu) {
      rank.gpu_bus_id = bus_id_of_gpu(gpu);
      CHECK(rails_of() == fmt::format("nic{}, nic{} (spare)", 7 - gpu, gpu == 7 ? 1 : 0));
    }
  }
  SECTION("by its CPUs, and ranks that share two NICs each begin with another") {
    for (int local_rank = 0; local_rank < 8; ++local_rank) {
      const int node = local_rank % 4;
      rank.cpus = cpu_range(8 * node + 7, 8 * node + 7);
      const int turn = local_rank / 4;
      CHECK(rails_of() == fmt::format("nic{}, nic{}{}", 6 - 2 * node + turn, 7 - 2 * node - turn,
                                      node == 3 ? "" : ", nic0 (spare)"));
    }
  }
  SECTION("on its own socket, if its node has none that is up") {
    host.card(6).spec.state = host.card(7).spec.state = IBV_PORT_DOWN;
    rank.cpus = cpu_range(0, 7);
    CHECK(rails_of() == "nic4, nic5, nic0 (spare)");
  }
  SECTION("ranks that are not bound take all, in turn") {
    rank.cpus = cpu_range(0, 31);
    CHECK(rails_of() == "nic0, nic1, nic2, nic3, nic4, nic5, nic6, nic7");
    CHECK(rails_of() == "nic1, nic2, nic3, nic4, nic5, nic6, nic7, nic0");
  }
  SECTION("a slower NIC is left out, however near") {
    host.card(7).spec.speed = 4;
    rank.gpu_bus_id = bus_id_of_gpu(0);
    CHECK(rails_of() == "nic6, nic0 (spare)");
  }
  SECTION("devices that are named are all used, and no other") {
    rank.cpus = cpu_range(0, 7);
    CHECK(rails_of({.device = "nic2,nic7"}) == "nic7, nic2");
    CHECK(rails_of({.device = "nic3"}) == "nic3");
    CHECK_THROWS_WITH(rails_of({.device = "nic2,nic9"}), Mentions("'nic9'") && Mentions("nic7"));
  }
}

TEST_CASE("a named device that is down is left out, with a warning") {
  ModelPair pair(rail_devices(1, 2), rail_devices(2, 2));
  pair.hosts[0]->card(1).spec.state = IBV_PORT_DOWN;
  pair.ends[0].settings.device = "nic0,nic1";
  std::string warnings;
  pair.ends[0].surroundings.warn = [&](auto&, const std::string& text) { warnings += text; };
  REQUIRE(pair.exchange() == "nic0 port 1");
  REQUIRE_THAT(warnings, Mentions("nic1 port 1 is down"));
}

TEST_CASE("a warning says when locked memory leaves a rank one rail") {
  model::Fabric fabric;
  model::Host host(fabric, rail_devices(1, 8));
  host.lock_limit_bytes = 8 * kMiB;
  std::string warnings;
  VerbsSurroundings surroundings;
  surroundings.warn = [&](auto&, const std::string& text) { warnings += text; };
  VerbsTransport::open({}, Protocol::automatic, 32, {}, host, surroundings);
  CHECK(warnings.empty());
  VerbsTransport::open({}, Protocol::automatic, 1000, {}, host, surroundings);
  CHECK_THAT(warnings, Mentions("all ranks take nic0 port 1") && Mentions("ulimit -l"));
}

TEST_CASE("verbs links conform on several rails") {
  const auto unshared = [](DeviceSpec& spec) {
    spec.max_shared_receives = 0;
    spec.inline_bytes = 96;
  };
  std::vector<DeviceSpec> odd = rail_devices(2, 3);
  odd[1] = changed(odd[1], unshared);
  ModelPair pair(rail_devices(1, 3), odd);
  pair.connect();
  conformance::check(pair);
}

TEST_CASE("each of two rails carries half of a long transfer, and short frames take one") {
  ModelPair pair(rail_devices(1, 2, true), rail_devices(2, 2, true));
  pair.ends[1].surroundings.whereabouts.cpus_of_lower_ranks.resize(1);
  const Protocol protocol = GENERATE(Protocol::automatic, Protocol::eager);
  Scene scene = pair.connect(protocol);
  settle(scene);
  for (const int kinds : {0, 1, 3}) {
    scene.plan(0, {2 * kMiB, false, (kinds & 1) != 0, (kinds & 2) != 0});
    scene.run();
    CHECK(percent_by_device(*pair.hosts[0]) == std::vector{50, 50});
  }
  for (const auto& host : pair.hosts) host->card(0).sent_bytes = host->card(1).sent_bytes = 0;
  for (int frame = 0; frame < 40; ++frame) scene.plan(frame % 2, {.bytes = 500});
  scene.run();
  CHECK(percent_by_device(*pair.hosts[0]) == std::vector{100, 0});
  CHECK(percent_by_device(*pair.hosts[1]) == std::vector{0, 100});

  const int datagrams = pair.fabric.datagrams_sent;
  settle(scene);
  CHECK(pair.fabric.datagrams_sent == datagrams);
}

TEST_CASE("ports are paired only where they answer each other") {
  const auto shares_of = [](ModelPair& pair) {
    Scene scene = pair.connect();
    settle(scene);
    for (const int side : {0, 1}) scene.plan(side, {.bytes = 3 * kMiB});
    scene.run();
    return std::vector{percent_by_device(*pair.hosts[0]), percent_by_device(*pair.hosts[1])};
  };
  using Shares = std::vector<std::vector<int>>;
  SECTION("the cables of one host are crossed, and one leads nowhere") {
    std::vector<DeviceSpec> crossed = rail_devices(2, 3);
    crossed[0].network = 1;
    crossed[2].network = 9;
    ModelPair pair(rail_devices(1, 3, true), crossed);
    CHECK(shares_of(pair) == Shares{{50, 50, 0}, {50, 50, 0}});
  }
  SECTION("ranks with different nearest NICs use those, or else meet on the first") {
    const bool are_isolated = GENERATE(false, true);
    ModelPair pair(rail_devices(1, 8, are_isolated), rail_devices(2, 8, are_isolated));
    const std::array<SystemFiles, 2> files{SystemFiles(*pair.hosts[0]),
                                           SystemFiles(*pair.hosts[1])};
    Shares expected(2, std::vector<int>(8));
    for (const int side : {0, 1}) {
      describe_training_host(files.at(side));
      pair.ends.at(side).surroundings.whereabouts.gpu_bus_id = bus_id_of_gpu(side);
      expected[side][are_isolated ? 0 : 7 - side] = 100;
    }
    CHECK(shares_of(pair) == expected);
  }
  SECTION("in a partition that is not the first of either") {
    const auto member = [](std::uint16_t lid, std::uint16_t other_key) {
      DeviceSpec spec = infiniband_device(lid);
      spec.name = fmt::format("ib{}", lid);
      spec.partition_keys = {other_key, 0x8005};
      spec.transition_timeouts = 0;
      return spec;
    };
    ModelPair pair(std::vector{member(1, 0x8003), member(2, 0x8003)},
                   std::vector{member(3, 0x8004), member(4, 0x8004)});
    CHECK(shares_of(pair) == Shares{{50, 50}, {50, 50}});
  }
  SECTION("none do") {
    std::vector<DeviceSpec> apart = rail_devices(2, 2);
    for (DeviceSpec& spec : apart) spec.network = 9;
    ModelPair pair(rail_devices(1, 2), apart);
    CHECK_THROWS_WITH(pair.exchange(), Mentions("does not answer") && Mentions("any other ports"));
  }
}

TEST_CASE("reads and writes keep their order on several rails") {
  ModelPair pair(rail_devices(1, 2), rail_devices(2, 2));
  pair.connect();
  conformance::check_remote_access(pair, 3, 20);
}

TEST_CASE("rails share the bounds on pinned memory") {
  const auto [peers, limit_bytes, most_bytes, least_rails] =
      GENERATE(table<std::uint32_t, std::size_t, std::size_t, std::uint32_t>(
          {{1, 0, 60 * kMiB, 8},
           {32, 0, 60 * kMiB, 8},
           {1000, 0, 60 * kMiB, 2},
           {1000, 64 * kMiB, 32 * kMiB, 1},
           {32, 8 * kMiB, 4 * kMiB, 3},
           {1000, 8 * kMiB, 7 * kMiB, 1}}));
  CAPTURE(peers, limit_bytes);
  if (page_bytes() != 4 * kKiB) {
    WARN("not run: these counts are for pages of 4 KiB");
    return;
  }
  const PoolPlan plan =
      plan_pool({peers, Protocol::automatic,
                 limit_bytes > 0 ? std::optional(limit_bytes) : std::nullopt, kGiB, 32767, 8});
  CAPTURE(plan.rails, plan.geometry.frame_bytes, plan.areas, plan.pinned_bytes());
  CHECK(plan.rails >= least_rails);
  CHECK((limit_bytes > 0 ? plan.locked_bytes() : plan.pinned_bytes()) <= most_bytes);
}

TEST_CASE("with a leg on every rail to every peer, the model counts no more than was planned") {
  constexpr int kPeers = 32;
  ModelPair pair(rail_devices(1, 2), rail_devices(2, 2));
  pair.hosts[0]->lock_limit_bytes = 8 * kMiB;
  pair.ends[0].expected_peers = pair.ends[1].expected_peers = kPeers;
  Scene scene = pair.connect();
  for (int peer = 2; peer <= kPeers; ++peer) {
    const std::string offer = pair.transport(0).make_offer(peer, "");
    pair.transport(0).take_offer(peer, pair.transport(1).make_offer(peer, ""));
    pair.transport(1).take_offer(peer, offer);
  }
  settle(scene);
  CHECK(pair.fabric.pairs.size() == 2 * 2 * kPeers);
  CHECK(pair.hosts[0]->most_locked_bytes <= 4 * kMiB);

  // This would fit on one rail, and so is not refused.
  std::byte* const memory = pair.plain_memory(3 * kMiB);
  pair.transport(0).register_memory(memory, 3 * kMiB);
  CHECK_FALSE(pair.link(0).moves_directly(memory, kMiB));
  pair.transport(0).register_memory(memory, kMiB);
  CHECK(pair.link(0).moves_directly(memory, kMiB));
}

}  // namespace
}  // namespace ringrun::detail
