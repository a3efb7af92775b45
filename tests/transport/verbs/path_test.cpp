// The choice of port and path, on the strict model.
#include <sys/resource.h>

#include "tests/transport/verbs/model_pair.hpp"
#include "tests/transport/verbs/system_files.hpp"
#include "transport/verbs/queue_pair.hpp"
#include "transport/verbs/sysfs.hpp"

namespace ringrun::detail {
namespace {

TEST_CASE("each pair agrees on its own path") {
  SECTION("GID indexes and MTUs differ, and a router is between") {
    const auto narrow = [](DeviceSpec& spec) { spec.mtu = IBV_MTU_1024; };
    ModelPair pair(roce_device("10.0.0.1"), changed(roce_device("10.9.0.2", 11), narrow));
    REQUIRE(pair.exchange() ==
            "model0 port 1 (GID 3, 10.0.0.1, RoCE v2) to "
            "model0 port 1 (GID 11, 10.9.0.2, RoCE v2), MTU 1024");
  }
  SECTION("with several addresses, those that TCP used win, and otherwise the most alike") {
    const auto add = [](const char* address) {
      return [=](DeviceSpec& spec) { spec.gids.push_back({9, IBV_GID_TYPE_ROCE_V2, address}); };
    };
    ModelPair pair(changed(roce_device("10.0.0.1"), add("192.168.5.1")),
                   changed(roce_device("10.9.0.2"), add("192.168.5.2")));
    REQUIRE_THAT(pair.exchange(), Mentions("192.168.5.1") && Mentions("192.168.5.2"));
    pair.ends[0].address = "10.0.0.1";
    pair.ends[1].address = "::ffff:10.9.0.2";
    REQUIRE_THAT(pair.exchange(), Mentions("10.0.0.1") && Mentions("10.9.0.2"));
  }
  SECTION("an IPv6 network") {
    ModelPair pair(roce_device("fd00::1"), roce_device("fd00::2"));
    REQUIRE_THAT(pair.exchange(), Mentions("fd00::1, RoCE v2"));
  }
  SECTION("the settings override the choice, and reach the device") {
    const auto two_keys = [](DeviceSpec& spec) { spec.partition_keys = {0x8001, 0xffff}; };
    ModelPair pair(changed(roce_device("10.0.0.1"), two_keys));
    pair.ends[0].settings = {
        .gid_index = 2, .mtu_bytes = 512, .traffic_class = 41, .service_level = 3, .pkey_index = 1};
    REQUIRE_THAT(pair.exchange(), Mentions("(GID 2, 10.0.0.2, RoCE v1), MTU 512"));
    const ibv_qp_attr& setup = pair.fabric.pairs.front().setup;
    REQUIRE(setup.ah_attr.grh.traffic_class == 41);
    REQUIRE(setup.ah_attr.sl == 3);
    REQUIRE(setup.pkey_index == 1);
  }
  SECTION("InfiniBand has a global route only where it needs one") {
    const auto is_global = [](const DeviceSpec& second) {
      ModelPair pair(infiniband_device(7), second);
      REQUIRE_THAT(pair.exchange(), Mentions("LID 7") && Mentions("LID 9"));
      return pair.fabric.pairs.front().setup.ah_attr.is_global != 0;
    };
    REQUIRE_FALSE(is_global(infiniband_device(9)));
    REQUIRE(is_global(infiniband_device(9, "fec0:1::")));
    REQUIRE(is_global(
        changed(infiniband_device(9), [](DeviceSpec& spec) { spec.needs_global_route = true; })));
  }
  SECTION("InfiniBand and Ethernet have none") {
    ModelPair pair(infiniband_device(7), roce_device("10.0.0.2"));
    REQUIRE_THROWS_WITH(pair.connect(), Mentions("rank 1") && Mentions("as InfiniBand") &&
                                            Mentions("10.0.0.2") && Mentions("--transport tcp"));
  }
}

TEST_CASE("the port is chosen, or the error says why none is usable") {
  const auto named = [](const char* name, DeviceSpec spec, int speed, bool active = true) {
    spec.name = name;
    spec.speed = static_cast<std::uint8_t>(speed);
    spec.state = active ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
    return spec;
  };
  const auto unaddressed = [](DeviceSpec& spec) { spec.gids.resize(2); };
  model::Fabric fabric;
  model::Host host(fabric, {named("unplugged", infiniband_device(1), 128, false),
                            named("spare", changed(roce_device("10.0.0.9"), unaddressed), 128),
                            named("slow", roce_device("10.0.0.1"), 4),
                            named("left", roce_device("10.1.0.1"), 32),
                            named("right", roce_device("10.2.0.1"), 32)});
  const std::vector<RdmaPort> ports = survey_rdma_ports(host);
  REQUIRE(ports.at(0).gids.size() == 1);
  REQUIRE(ports.at(3).gigabits_per_second == 100);
  REQUIRE(choose_port(ports, {}).device == "left");
  REQUIRE(choose_port(ports, {}, "10.0.0.1").device == "slow");
  REQUIRE(choose_port(ports, {}, "10.2.0.1").device == "right");
  REQUIRE(choose_port(ports, {.device = "slow"}).device == "slow");
  REQUIRE(RdmaChoice({}, host).standing() == RdmaStanding::ethernet);
  REQUIRE_THROWS_WITH(RdmaChoice({.device = "unplugged"}, host).port(),
                      Mentions("unplugged port 1 is down"));
  REQUIRE_THROWS_WITH(RdmaChoice({.device = "lft"}, host).port(),
                      Mentions("lft") && Mentions("left port 1"));
  REQUIRE_THROWS_WITH(RdmaChoice({.port = 2}, host).port(), Mentions("a port 2"));
  REQUIRE_THROWS_WITH(RdmaChoice({.gid_index = 7}, host).port(),
                      Mentions("no GID 7, only 0 (fe80::1)"));

  model::Host bare(fabric, {});
  REQUIRE(RdmaChoice({}, bare).standing() == RdmaStanding::none);
  REQUIRE_THROWS_WITH(VerbsTransport::open({}, Protocol::automatic, 1, {}, bare),
                      Mentions("no RDMA device") && Mentions("--transport tcp"));
}

TEST_CASE("an address survives its text, and no shorter or changed text passes for it") {
  ModelPair pair;
  Device device({}, *pair.hosts[0]);
  CompletionQueue completions(device, 128);
  const std::string text = QueuePair(device, completions, {}, "10.0.0.1").address();
  REQUIRE(QueuePairAddress::parse(text).text() == text);
  for (std::size_t length = 0; length <= text.find("type="); ++length) {
    REQUIRE_THROWS_AS(QueuePairAddress::parse(text.substr(0, length)), Error);
  }
  REQUIRE_THROWS_WITH(QueuePairAddress::parse("rc=2" + text.substr(4)), Mentions("same version"));
  REQUIRE_THROWS_AS(QueuePairAddress::parse(text + "x"), Error);
}

TEST_CASE("an address of version 1 stays readable, since the store's clients send it") {
  const QueuePairAddress address = QueuePairAddress::parse(
      "rc=1;device=mlx5_0;port=2;ethernet=1;lid=0;grh=1;mtu=4096;message=1073741824;qp=17;psn=99;"
      "reads=16;proven=1;gid=10.0.0.1;index=3;type=2;gid=fe80::1;index=0;type=1;");
  REQUIRE(std::tuple(address.device, address.port, address.number, address.first_packet) ==
          std::tuple("mlx5_0", 2, 17U, 99U));
  REQUIRE(address.gids.at(0).type == GidType::roce_v2);
  REQUIRE(address.gids.at(1).text() == "fe80::1");
}

TEST_CASE("InfiniBand wins a tie, wherever it is listed, and each device is opened once") {
  std::vector devices{changed(roce_device("10.0.0.1"), [](auto& spec) { spec.name = "roce"; }),
                      changed(infiniband_device(7), [](auto& spec) { spec.name = "ib"; })};
  if (GENERATE(false, true)) std::swap(devices[0], devices[1]);
  model::Fabric fabric;
  model::Host host(fabric, devices);
  const RdmaChoice choice({}, host);
  REQUIRE(choice.standing() == RdmaStanding::infiniband);
  REQUIRE(VerbsTransport::open({}, Protocol::automatic, 1, choice, host)->describe(1) ==
          "ib port 1");
  REQUIRE(host.devices_opened == 2);
  REQUIRE(Device({}, host).port().device == "ib");  // as doctor and rdmabench open it
}

TEST_CASE("devices that nobody set up fail a job only if another host has a usable one") {
  using enum RdmaStanding;
  const bool is_down = GENERATE(true, false);
  model::Fabric fabric;
  model::Host host(fabric,
                   {{.name = "irdma0", .state = is_down ? IBV_PORT_DOWN : IBV_PORT_ACTIVE}});
  const RdmaChoice choice({}, host);
  REQUIRE(choice.reason() == (is_down ? "irdma0 port 1 is down" : "irdma0 port 1 has no GID"));
  REQUIRE_FALSE(pair_uses_rdma(choice.standing(), choice.standing()));
  REQUIRE_FALSE(pair_uses_rdma(choice.standing(), none));
  REQUIRE((pair_uses_rdma(choice.standing(), ethernet) && pair_uses_rdma(infiniband, unusable)));
  REQUIRE_THROWS_WITH(choice.port(), Mentions(choice.reason()));

  const RdmaStanding asked = RdmaChoice({.device = "irdma0"}, host).standing();
  REQUIRE(pair_uses_rdma(asked, asked));
  REQUIRE((pair_uses_rdma(ethernet, ethernet) && !pair_uses_rdma(ethernet, infiniband)));
}

TEST_CASE("a host says why its devices cannot be driven") {
  model::Fabric fabric;
  model::Host host(fabric, {{.name = "cxgb4_0", .transport = IBV_TRANSPORT_IWARP},
                            {.name = "efa_0", .transport = IBV_TRANSPORT_UNSPECIFIED}});
  const SystemFiles files(host);
  for (const std::string name : {"cxgb4_0", "efa_0", "hidden", "new", "unloaded"}) {
    files.write("/sys/class/infiniband/" + name + "/node_type");
  }
  files.write("/sys/class/infiniband_verbs/abi_version", "6");
  files.write("/sys/class/infiniband_verbs/uverbs2/ibdev", "hidden");
  files.write("/sys/class/infiniband_verbs/uverbs3/ibdev", "new");
  files.write("/dev/infiniband/uverbs3");

  const RdmaChoice choice({}, host);
  REQUIRE(choice.standing() == RdmaStanding::unsupported);
  REQUIRE_FALSE(pair_uses_rdma(choice.standing(), RdmaStanding::ethernet));
  REQUIRE_THAT(choice.reason(),
               Mentions("cxgb4_0 is an iWARP") && Mentions("efa_0 has no reliable") &&
                   Mentions("hidden has no /dev/infiniband/uverbs2") &&
                   Mentions("new has no provider") && Mentions("unloaded is closed to programs"));
  REQUIRE_THROWS_WITH(Device({}, host), Mentions(choice.reason()));
}

TEST_CASE("a GID of another network namespace is passed over") {
  const auto add_foreign = [](const char* address) {
    return [=](DeviceSpec& spec) { spec.gids.push_back({9, IBV_GID_TYPE_ROCE_V2, address, true}); };
  };
  ModelPair pair(changed(roce_device("10.0.0.1"), add_foreign("192.168.5.1")),
                 changed(roce_device("10.9.0.2"), add_foreign("192.168.5.2")));
  REQUIRE_THAT(pair.exchange(), Mentions("10.0.0.1") && Mentions("10.9.0.2"));
}

TEST_CASE("the ends agree on a partition by its key") {
  const auto member = [](std::uint16_t lid, const std::vector<std::uint16_t>& keys) {
    return changed(infiniband_device(lid), [&](DeviceSpec& spec) { spec.partition_keys = keys; });
  };
  const auto indexes_in = [](ModelPair& pair) {
    pair.exchange();
    return std::vector<int>{pair.fabric.pairs.front().setup.pkey_index,
                            pair.fabric.pairs.back().setup.pkey_index};
  };
  SECTION("index 0 is a limited member's, and the tables differ") {
    ModelPair pair(member(7, {0x7fff, 0x8003, 0, 0x8005}), member(9, {0x7fff, 0x8005, 0x8004}));
    REQUIRE(indexes_in(pair) == std::vector{3, 1});
  }
  SECTION("the tables have the same keys in opposite orders") {
    ModelPair pair(member(7, {0x8003, 0x8005}), member(9, {0x8005, 0x8003}));
    REQUIRE(indexes_in(pair) == std::vector{0, 1});
  }
  SECTION("a full member of the default partition reaches a limited one") {
    ModelPair pair(member(7, {0xffff, 0x8003}), member(9, {0x8005, 0x7fff}));
    REQUIRE(indexes_in(pair) == std::vector{0, 1});
  }
  SECTION("the index that one end is given settles the other's") {
    ModelPair pair(member(7, {0x8003, 0x8005}), member(9, {0x8003, 0, 0x8005}));
    pair.ends[0].settings.pkey_index = 1;
    REQUIRE(indexes_in(pair) == std::vector{1, 2});
    pair.ends[1].settings.pkey_index = 1;
    REQUIRE_THROWS_WITH(pair.connect(), Mentions("no partition key at index 1"));
  }
  SECTION("two limited members cannot talk") {
    ModelPair pair(member(7, {0x7fff}), member(9, {0x7fff, 0x8004}));
    REQUIRE_THROWS_WITH(pair.connect(), Mentions("(0x7fff)") && Mentions("(0x8004, 0x7fff)"));
  }
  SECTION("a peer of the first release is answered in the text that it can read") {
    ModelPair pair(member(7, {0x8003, 0x7fff}), member(9, {0xffff}));
    Device device({}, *pair.hosts[0]);
    CompletionQueue completions(device, 128);
    QueuePair server(device, completions, {});
    REQUIRE_THAT(server.address(), Mentions("pkey="));
    server.connect(
        "rc=1;device=mlx5_0;port=1;ethernet=0;lid=9;grh=0;mtu=4096;message=1073741824;qp=17;psn=9;"
        "reads=4;proven=0;gid=fe80::9;index=0;type=0;");
    REQUIRE_THAT(server.address(), !Mentions("pkey="));
  }
}

TEST_CASE("across an InfiniBand router, packets go to the floating LID") {
  const auto routed = [](std::uint16_t lid, int subnet) {
    DeviceSpec spec = infiniband_device(lid);
    const std::string digit = std::to_string(lid);
    spec.gids[1].address = "fec0:0:b00" + digit + ":" + std::to_string(subnet) + "::" + digit;
    spec.routed_subnet = subnet;
    spec.floating_lid = 0xb000 + lid;
    return spec;
  };
  const bool has_router = GENERATE(true, false);
  ModelPair pair(routed(7, 1), routed(9, has_router ? 2 : 1));
  pair.exchange();
  const ibv_ah_attr& route = pair.fabric.pairs.front().setup.ah_attr;
  REQUIRE(route.dlid == (has_router ? 0xb009 : 9));
  REQUIRE((route.is_global != 0) == has_router);
}

TEST_CASE("RoCE v2 takes the usual lossless class, and a port's retransmissions can be read") {
  ModelPair pair;
  pair.exchange();
  REQUIRE(pair.fabric.pairs.front().setup.ah_attr.grh.traffic_class == 106);

  model::Host& host = *pair.hosts[0];
  const SystemFiles files(host);
  const RdmaPort port = RdmaChoice({}, host).port();
  REQUIRE_FALSE(count_retransmissions(port, host));
  const std::string counters = "/sys/class/infiniband/model0/ports/1/hw_counters/";
  files.write(counters + "local_ack_timeout_err", "3");
  files.write(counters + "packet_seq_err", "40");
  files.write(counters + "rx_write_requests", "500");
  REQUIRE(count_retransmissions(port, host) == 43);
}

TEST_CASE("all of a device's inline size is used, and is searched for once") {
  const std::uint32_t limit_bytes = GENERATE(0, 1, 96, 101, 219);
  ModelPair pair(
      changed(roce_device("10.0.0.1"), [&](auto& spec) { spec.inline_bytes = limit_bytes; }));
  Device device({}, *pair.hosts[0]);
  CompletionQueue completions(device, 128);
  REQUIRE(QueuePair(device, completions, {.inline_bytes = 220}).inline_bytes() == limit_bytes);
  pair.hosts[0]->pairs_refused = 0;
  REQUIRE(QueuePair(device, completions, {.inline_bytes = 220}).inline_bytes() == limit_bytes);
  REQUIRE(pair.hosts[0]->pairs_refused == 0);
}

TEST_CASE("the ranks of a host take different completion vectors") {
  ModelPair pair;
  Device device({.local_rank = 6}, *pair.hosts[0]);
  const CompletionQueue completions(device, 128);
  REQUIRE(static_cast<const model::Queue*>(completions.get())->vector == 2);
}

TEST_CASE("the soft locked-memory limit is raised to the hard one before the pool is planned") {
  ModelPair pair;
  pair.hosts[0]->lock_limit_bytes = 64 * kKiB;
  pair.hosts[0]->hard_lock_limit_bytes = kGiB;
  pair.connect();
  REQUIRE(pair.link(0).max_frame_bytes() == 64 * kKiB);

  rlimit limit{};
  REQUIRE(::getrlimit(RLIMIT_MEMLOCK, &limit) == 0);
  limit.rlim_cur = 0;
  REQUIRE(::setrlimit(RLIMIT_MEMLOCK, &limit) == 0);
  system_verbs().raise_locked_limit();
  REQUIRE(::getrlimit(RLIMIT_MEMLOCK, &limit) == 0);
  REQUIRE(limit.rlim_cur == limit.rlim_max);
}

}  // namespace
}  // namespace ringrun::detail
