#include "collectives/synthesis/simulator.hpp"

#include "collectives/synthesis/synthesizer.hpp"
#include "tests/collectives/schedules/samples.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::synthesis {
namespace {

// Links carry 1000 bytes a microsecond, and take 10 microseconds.
Network uniform(const std::string& shape, const std::string& link_key, double message_us = 0) {
  Topology topology = parse_topology(
      "{" + shape + ", \"" + link_key + R"(": {"gigabytes_per_second": 1, "latency_us": 10}})",
      "t");
  topology.message_us = message_us;
  return Network(std::move(topology));
}

Network star(int ranks, double message_us = 0) {
  return uniform(R"("shape": "clos", "leaves": 1, "ranks_per_leaf": )" + std::to_string(ranks),
                 "leaf_link", message_us);
}

double time_us(const Network& network, std::string_view algorithm, Collective collective,
               double block_bytes) {
  const Schedule schedule = samples::built_in(algorithm, collective, network.ranks());
  return simulate(network, schedule, block_bytes).value_or(Prediction{-1}).time_us;
}

TEST_CASE("a switch adds latency but does not store") {
  CHECK(time_us(star(2), "ring", Collective::broadcast, 5000) == Approx(5 + 2 * 10));
}

TEST_CASE("each step of a ring waits for the one before") {
  CHECK(time_us(star(5), "ring", Collective::all_gather, 5000) == Approx(4 * (5 + 20)));
}

TEST_CASE("messages that share a link take turns, in and out") {
  CHECK(time_us(star(5), "linear", Collective::scatter, 5000) == Approx(4 * 5 + 20));
  CHECK(time_us(star(5), "linear", Collective::gather, 5000) == Approx(4 * 5 + 20));
}

TEST_CASE("a rank handles one message at a time, within the latency") {
  const Network network = star(5, 8);
  CHECK(time_us(network, "ring", Collective::broadcast, 1000) == Approx(4 * (1 + 20)));
  CHECK(time_us(network, "linear", Collective::scatter, 1000) == Approx(3 * 8 + 1 + 20));
  CHECK(time_us(network, "linear", Collective::gather, 1000) == Approx(3 * 8 + 1 + 20));
  CHECK(time_us(network, "linear", Collective::scatter, 50'000) == Approx(4 * 50 + 20));
}

TEST_CASE("the cost of a message comes from the latencies, unless the topology gives it") {
  const auto cost_us = [](const std::string& link, const std::string& more = "") {
    const Network pair(parse_topology(
        R"({"shape": "clos", "leaves": 1, "ranks_per_leaf": 2, "leaf_link": )" + link + more + "}",
        "t"));
    return pair.handling(pair.path(pair.route(0, 1), 0)).time_us;
  };
  const std::string lan = R"({"gigabytes_per_second": 0.125, "latency_us": 12})";
  CHECK(cost_us(lan) == Approx(12));
  CHECK(cost_us(lan, R"(, "message_us": 3)") == Approx(3));
  CHECK(cost_us(R"({"gigabytes_per_second": 0.125, "latency_us": 9000})") == Approx(50));
  CHECK(cost_us(R"({"gigabytes_per_second": 8.192, "latency_us": 12})") == Approx(1));
}

TEST_CASE("the leaders alone predict what all ranks do") {
  const Network network(samples::example(GENERATE("dgx1", "two-racks", "a100-2")));
  const Collective collective =
      GENERATE(Collective::all_gather, Collective::all_reduce, Collective::all_to_all);
  const SynthesisRequest request{collective, 64 * kKiB};
  const Synthesis made = synthesize(network, request);
  const auto whole = simulate(network, made.schedule, block_bytes(request, network.ranks()));
  INFO(made.method << " " << name_of(collective) << " on " << network.ranks());
  // On a link that they share, the images of a message end together and not in turn.
  CHECK(whole.value_or(Prediction{}).time_us == Approx(made.prediction.time_us).epsilon(0.05));
}

TEST_CASE("tiles follow each other down a chain") {
  const Network line = uniform(R"("shape": "mesh", "dimensions": [4])", "link");
  CHECK(time_us(line, "ring", Collective::broadcast, 10 * kTileBytes) ==
        Approx((10 + 2) * kTileBytes / 1000 + 3 * 10));
  CHECK(time_us(line, "ring", Collective::all_gather, 1000) == -1);  // no route closes the ring
}

TEST_CASE("no lane gets more than the tiles in flight ahead of another") {
  using namespace algorithms;
  // Rank 0 sends on one lane and takes the echo on another, over a link with a long delay.
  const Network far(Topology{2, {}, {{0, 1, 1e9, 1000}, {1, 0, 1e9, 1000}}});
  Schedule echo{.collective = Collective::all_reduce, .out_of_place = true};
  echo.ranks = {{.lanes = {{{{input()}, {link(1)}}}, {{{link(1)}, {output()}}}}},
                {.lanes = {{{{link(0), input()}, {output(), link(0)}}}}}};
  const auto predicted = simulate(far, echo, 3 * kTilesInFlight * kTileBytes);
  CHECK(predicted.value_or(Prediction{}).time_us == Approx(3 * 2000).epsilon(1e-3));
}

TEST_CASE("sixteen tiles predict a hundred") {
  const Network network(samples::example(GENERATE("dgx1", "two-racks", "a100-2")));
  const Collective collective = GENERATE(Collective::all_gather, Collective::all_reduce);
  const Schedule schedule = synthesize(network, {collective, 32 * kKiB}).schedule;
  const double block = 100 * kTileBytes * schedule.ranks[0].chunks_per_block;
  const auto with_at_most = [&](std::int64_t messages) {
    return simulate(network, schedule, block, {.most_messages = messages}).value_or(Prediction{});
  };
  const Prediction whole = with_at_most(1 << 30);
  const Prediction part = with_at_most(0);
  CHECK(whole.simulated_tiles == 100);
  CHECK(part.simulated_tiles == 16);
  CHECK(part.time_us == Approx(whole.time_us).epsilon(0.01));
}

}  // namespace
}  // namespace ringrun::detail::synthesis
