// Many links on one pool, on the strict model.
#include <sys/resource.h>

#include "base/mapping.hpp"
#include "tests/transport/verbs/model_pair.hpp"
#include "tests/transport/verbs/star.hpp"

namespace ringrun::detail {
namespace {

using conformance::Star;
using Ray = Star::Ray;

constexpr std::size_t kFrameBytes = 64 * kKiB;

// The hosts are a base, so that they outlast the transports.
struct Hosts {
  explicit Hosts(unsigned seed) : fabric(seed) { fabric.may_find_no_receive = true; }
  Hosts(const Hosts&) = delete;
  Hosts& operator=(const Hosts&) = delete;
  ~Hosts() {
    hosts.clear();
    for (const std::string& rule : fabric.violations) FAIL_CHECK("this rule was broken: " << rule);
  }

  model::Host& add_host(DeviceSpec spec = {}) {
    spec.gids = roce_device("fd00::" + std::to_string(hosts.size() + 1)).gids;
    spec.transition_timeouts = 0;
    return hosts.emplace_back(fabric, std::vector{spec});
  }

  model::Fabric fabric;
  std::deque<model::Host> hosts;
};

struct ModelStar : Hosts, Star {
  explicit ModelStar(const DeviceSpec& hub_spec = {}, Protocol protocol = Protocol::automatic,
                     unsigned seed = 1)
      : Hosts(seed), Star(protocol, [this] { fabric.advance(); }), hub_host(add_host(hub_spec)) {}

  void connect(int expected_peers, int peers, bool crowded = false) {
    open_hub(hub_host, expected_peers);
    for (int peer = 0; peer < peers; ++peer) add_peer(add_host(), crowded);
  }

  // Afterwards the loan or the recall that these frames caused has been sent, and a loan is known.
  std::uint64_t staged_frames_of(Ray& ray, int frames) {
    const std::uint64_t before = ray.transport->traffic().staged_bytes;
    ray.plan_inward({.bytes = kFrameBytes, .in_place = true}, frames);
    run(ray);
    let_answer(ray);
    return (ray.transport->traffic().staged_bytes - before) / kFrameBytes;
  }

  // The hub reads no frame meanwhile.
  void let_answer(Ray& ray) {
    int rounds = 20;
    until([&] {
      ray.outer.step();
      hub->poll();
      return --rounds == 0;
    });
  }

  std::size_t posted_receives() const { return hub_host.shared_queues.front().receives.size(); }

  model::Host& hub_host;
};

// A rank has five descriptors here.
void allow_all_descriptors() {
  rlimit limit{};
  REQUIRE(::getrlimit(RLIMIT_NOFILE, &limit) == 0);
  limit.rlim_cur = limit.rlim_max;
  REQUIRE(::setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

TEST_CASE("a rank exchanges frames with 1,000 peers at once in little pinned memory") {
  const auto [limit_bytes, shared_receives, most_bytes] =
      GENERATE(table<std::size_t, std::uint32_t, std::size_t>(
          {{0, 32767, 60 * kMiB}, {8 * kMiB, 32767, 7 * kMiB}, {0, 0, 60 * kMiB}}));
  CAPTURE(limit_bytes, shared_receives);
  if (page_bytes() != 4 * kKiB) {
    WARN("not run: these counts are for pages of 4 KiB");
    return;
  }
  allow_all_descriptors();
  ModelStar star({.max_shared_receives = shared_receives});
  if (limit_bytes > 0) star.hub_host.lock_limit_bytes = limit_bytes;
  star.connect(1000, 1000);
  for (std::size_t peer = 0; peer < star.rays.size(); ++peer) {
    for (const std::size_t bytes : {std::size_t{8}, 1000 + peer, 17000 + peer}) {
      star.rays[peer].plan_inward({.bytes = bytes, .in_place = true});
      star.rays[peer].plan_outward({.bytes = bytes, .in_place = true});
    }
    if (peer % 100 == 99) star.rays[peer].plan_inward({.bytes = 100'000, .special_source = true});
  }

  // The hub computes while all send. That fails none of them, however long it takes.
  star.repeat(20, [](Ray& ray) { ray.outer.step(); });
  REQUIRE(star.fabric.not_ready_answers > 1000);
  star.run();
  const std::size_t pinned_bytes = star.hub_host.most_locked_bytes;
  CAPTURE(pinned_bytes);
  REQUIRE(pinned_bytes <= most_bytes);
}

TEST_CASE("each peer of a small job always finds a receive, and has a staging area") {
  ModelStar star;
  star.fabric.may_find_no_receive = false;
  star.connect(32, 32);
  for (Ray& ray : star.rays) {
    ray.plan_inward({.bytes = 8, .in_place = true}, 20);
    ray.plan_inward({.bytes = 10000, .in_place = true});
  }
  star.repeat(40, [](Ray& ray) { ray.outer.step(); });
  star.run();
  for (Ray& ray : star.rays) REQUIRE(ray.transport->traffic().staged_bytes == 10000);
  REQUIRE(star.hub->traffic().set_aside_bytes == 0);
}

TEST_CASE("a pair takes one request for each frame and no further copy, in a job of any size") {
  ModelPair pair;
  pair.ends[0].expected_peers = pair.ends[1].expected_peers = GENERATE(1, 32, 1000, 100'000);
  Scene scene = pair.connect();
  const auto requests_of_round_trips = [&](const conformance::TestMessage& message) {
    pair.fabric.requests.clear();
    for (int turn = 0; turn < 20; ++turn) {
      scene.plan(turn % 2, message);
      scene.run();
    }
    return pair.fabric.requests;
  };
  using Requests = std::map<ibv_wr_opcode, int>;
  REQUIRE(requests_of_round_trips({.bytes = 188}) == Requests{{IBV_WR_SEND_WITH_IMM, 20}});
  REQUIRE(pair.fabric.inline_requests == 20);
  REQUIRE(requests_of_round_trips({.bytes = 8 * kKiB}) == Requests{{IBV_WR_SEND_WITH_IMM, 20}});
  REQUIRE(requests_of_round_trips({kFrameBytes}) == Requests{{IBV_WR_RDMA_WRITE_WITH_IMM, 20}});
  // An announcement, a grant and two writes.
  REQUIRE(requests_of_round_trips({kMiB, false, true, true}) ==
          Requests{{IBV_WR_SEND_WITH_IMM, 40},
                   {IBV_WR_RDMA_WRITE, 20},
                   {IBV_WR_RDMA_WRITE_WITH_IMM, 20}});

  // A whole window is in flight before the first answer.
  for (int frame = 0; frame < 17; ++frame) scene.plan(0, {kFrameBytes});
  scene.until_quiet([&] { return pair.transport(0).poll(); });
  const std::size_t sent_before = scene.party(0).messages_sent();
  scene.party(0).push();
  REQUIRE(scene.party(0).messages_sent() - sent_before >= 15);  // one credit may still be owed
  scene.run();
  REQUIRE(pair.transport(1).traffic().set_aside_bytes == 0);
}

TEST_CASE("frames that nobody reads do not keep out the one that is awaited") {
  ModelStar star({.max_shared_receives = 32});
  star.connect(8, 8);
  for (Ray& ray : star.rays) ray.plan_inward({.bytes = 500, .in_place = true}, 16);
  Ray& awaited = star.rays.back();
  star.repeat(100, [&](Ray& ray) {
    if (&ray != &awaited) ray.outer.step();
    star.hub->poll();
  });
  star.run(awaited);
  REQUIRE(star.hub->traffic().set_aside_bytes >= (7 * 16 - 32) * 500);
  star.run();
}

TEST_CASE("peers that take no more messages leave send slots for the others") {
  ModelStar star;
  star.connect(1000, 61, true);
  for (Ray& ray : star.rays) ray.plan_outward({.bytes = kFrameBytes, .in_place = true}, 8);
  Ray& healthy = star.rays.back();
  star.repeat(60, [&](Ray& ray) {
    if (&ray != &healthy) ray.inner.step();
  });
  REQUIRE(std::ranges::none_of(star.rays, &Ray::done));
  star.run(healthy);
}

TEST_CASE("staging areas follow the busy peers, and nobody waits for one") {
  ModelStar star;
  star.connect(2, 4);
  Ray& late = star.rays[2];

  SECTION("a holder that computes keeps its area, and another gives one up") {
    REQUIRE(star.staged_frames_of(late, 40) == 0);
    star.let_answer(star.rays[1]);
    star.staged_frames_of(late, 1);
    REQUIRE(star.staged_frames_of(late, 20) == 20);
    REQUIRE(star.staged_frames_of(star.rays[1], 1) == 0);
  }
  SECTION("an area is not lent while it has unread frames") {
    for (const int holder : {0, 1}) {
      star.rays[holder].plan_inward({.bytes = kFrameBytes, .in_place = true}, 3);
      star.let_answer(star.rays[holder]);
    }
    star.staged_frames_of(late, 40);
    for (const int holder : {0, 1}) star.let_answer(star.rays[holder]);
    REQUIRE(star.staged_frames_of(late, 20) == 0);
    star.run();
    star.staged_frames_of(late, 1);
    REQUIRE(star.staged_frames_of(late, 20) == 20);
  }
  SECTION("holders that are as busy as the others are left alone") {
    for (int round = 0; round < 40; ++round) {
      for (Ray& ray : star.rays) star.staged_frames_of(ray, 1);
    }
    REQUIRE(star.rays[0].transport->traffic().staged_bytes == 40 * kFrameBytes);
    REQUIRE(star.rays[1].transport->traffic().staged_bytes == 40 * kFrameBytes);
  }
}

TEST_CASE("a dead peer is named, and all that it held goes back to the pool") {
  const int kind = GENERATE(0, 1, 2);
  CAPTURE(kind);
  ModelStar star({.reports_last_receive = kind != 1, .discards_completions = kind != 2},
                 Protocol::automatic, kind);
  star.connect(1, 0);
  const std::size_t receives = star.posted_receives();
  // Each new link has the number of the queue pair before it, and needs what that one held.
  for (int rank = 1; rank <= 12; ++rank) {
    Ray& ray = star.add_peer(star.add_host(), true);
    ray.plan_inward({.bytes = 8 * kKiB, .in_place = true}, 16);
    ray.plan_outward({.bytes = kFrameBytes, .in_place = true}, 16);
    int rounds = rank;
    star.until([&] {
      ray.outer.push();
      if (rounds > 3) ray.inner.push();
      return --rounds == 0;
    });
    ray.outer.link().close();
    if (rank % 2 == 0) ray.inner.link().close();
    try {
      star.until([&] { return ray.inner.push() && false; });
    } catch (const Error& error) {
      REQUIRE(error.culprit() == rank);
    }
    star.hub->poll();
    REQUIRE(star.posted_receives() == receives);
  }
  Ray& last = star.add_peer(star.add_host());
  last.plan_outward({.bytes = kFrameBytes, .in_place = true}, 16);
  last.inner.push();
  REQUIRE(last.inner.sent_all());
  REQUIRE(star.staged_frames_of(last, 1) == 0);
  REQUIRE(star.staged_frames_of(last, 1) == 1);
}

TEST_CASE("a link that only receives learns that its queue pair has broken") {
  ModelStar star;
  star.connect(2, 2);
  star.hub->poll();
  star.hub->disarm();
  std::byte byte{};
  star.rays[1].transport->remote_access(0).write(&byte, 1, {.address = 8, .keys = {1}});
  star.hub->arm();
  star.until([&] { return Scene::is_readable(star.rays[1].inner); });
  star.hub->disarm();
  REQUIRE_THROWS_WITH(star.rays[1].transport->poll(), Mentions("refused access"));
  REQUIRE_THROWS_WITH(star.until([&] { return star.hub->poll() && false; }),
                      Mentions("rank 2 has closed its end"));
}

TEST_CASE("no schedule breaks a rule where peers outnumber the pool") {
  const unsigned seed = GENERATE(range(1U, 19U));
  CAPTURE(seed);
  const DeviceSpec spec{.inline_bytes = seed % 4 * 80,
                        .max_shared_receives = std::array{32767U, 0U, 19U, 8U, 64U}.at(seed % 5)};
  ModelStar star(spec, static_cast<Protocol>(seed % 3), seed);
  star.open_hub(star.hub_host, 1 + static_cast<int>(seed % 2));
  for (int peer = 0; peer < 5; ++peer) star.add_peer(star.add_host(spec), peer % 2 == 0);
  star.run_mixture(seed, 60);
}

TEST_CASE("verbs links conform with no staging area, and with no shared receive queue") {
  const auto unshared = [](DeviceSpec& spec) { spec.max_shared_receives = 0; };
  ModelPair pair(changed(roce_device("10.0.0.1"), unshared));
  pair.fabric.may_find_no_receive = true;
  pair.ends[0].idle_links = pair.ends[1].idle_links = 1;
  pair.connect();
  conformance::check(pair);
}

}  // namespace
}  // namespace ringrun::detail
