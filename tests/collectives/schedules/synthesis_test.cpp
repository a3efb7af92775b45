#include <random>
#include <set>

#include "collectives/synthesis/narrowing.hpp"
#include "collectives/synthesis/refinement.hpp"
#include "collectives/synthesis/sketches.hpp"
#include "collectives/synthesis/synthesizer.hpp"
#include "tests/collectives/schedules/samples.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail::synthesis {
namespace {

// A one-way circle through all nodes keeps it connected.
Topology random_topology(std::mt19937& random) {
  Topology topology{.ranks = int(1 + random() % 6)};
  topology.switches.resize(random() % 3, "s");
  const int nodes = topology.nodes();
  for (int from = 0; from < nodes; ++from) {
    for (int to = 0; to < nodes; ++to) {
      if (from == to || (to != (from + 1) % nodes && random() % 3 != 0)) continue;
      topology.links.push_back({from, to, double(1000 << random() % 4), double(random() % 5)});
    }
  }
  return topology;
}

TEST_CASE("on any network the result is right, above the bound and no slower than the others") {
  std::mt19937 random(GENERATE(range(1, 9)));
  const Network network(random_topology(random));
  for (const Collective collective : kSynthesized) {
    const SynthesisRequest request{collective, std::uint64_t{64} << random() % 10,
                                   has_root(collective) ? int(random() % network.ranks()) : 0};
    INFO(name_of(collective) << " of " << request.bytes << " on " << network.ranks());
    const Synthesis made = synthesize(network, request);
    CHECK(read_msccl(samples::xml_of(made.schedule), "f.xml").verification.summary().empty());
    const double time_us = made.prediction.time_us * (1 - 1e-6);
    CHECK(made.lower_bound_us * (1 - 1e-6) <= made.prediction.time_us);
    CHECK(time_us <= made.ring_us.value_or(time_us));
    for (const Algorithm& algorithm : catalogue()) {
      if (algorithm.collective != collective || algorithm.data_path != DataPath::links) continue;
      INFO(algorithm.name);
      const Schedule other = samples::built_in(algorithm, network.ranks(), request.root);
      const auto predicted = simulate(network, other, block_bytes(request, network.ranks()));
      if (predicted) CHECK(time_us <= predicted->time_us);
    }
  }
}

TEST_CASE("dearer messages make for fewer") {
  Topology topology = samples::example("two-racks");
  const auto chunks_at = [&topology](double message_us) {
    topology.message_us = message_us;
    const Synthesis made = synthesize(Network(topology), {Collective::all_gather, 256 * kKiB});
    return made.schedule.ranks[0].chunks_per_block;
  };
  CHECK(chunks_at(0) >= 4);
  CHECK(chunks_at(400) == 1);
}

TEST_CASE("sketches are mixed in the ratio of the rates") {
  // Of the 15 chunks that a rank gets, 15/13 should come over its 25 GB/s of 325.
  const Network network(samples::example("a100-2"));
  const Symmetry symmetry = find_symmetry(network.topology());
  const Quotient quotient(network, symmetry.replication);
  const Demand demand{quotient, quotient.representatives()};
  Budget budget(600);
  const std::vector<Tree> pool = search_sketches(demand, 0, budget);
  const auto rate = [&](int chunks) {
    const Forest mix = mix_sketches(demand, {pool}, chunks, budget).value_or(Forest{});
    return 16 * chunks / heaviest(forest_loads(demand, mix)) / 1000;
  };
  CHECK(rate(1) == Approx(16 * 300 / 14.0));
  CHECK(rate(13) == Approx(16 * 325 / 15.0));
}

TEST_CASE("one more hop halves the peers, and leaves the loads as they are") {
  const Network network(parse_topology(R"({"shape": "clos", "leaves": 1, "ranks_per_leaf": 40,
      "leaf_link": {"gigabytes_per_second": 1, "latency_us": 1}})",
                                       "star"));
  const Symmetry symmetry = find_symmetry(network.topology());
  const Quotient quotient(network, symmetry.replication);
  const Demand demand{quotient, quotient.representatives()};
  Forest direct{"", 1, {{0, std::vector<int>(40, 0)}}};
  direct.trees[0].parent[0] = -1;
  const Forest narrow = with_fewer_peers(demand, direct, 1);
  CHECK(forest_loads(demand, narrow) == forest_loads(demand, direct));
  CHECK(std::ranges::max(narrow.trees[0].depths()) == 2);
  std::set<int> peers_of_rank_0;
  for (const Permutation& image : quotient.images()) {
    for (int rank = 1; rank < 40; ++rank) {
      if (image[narrow.trees[0].parent[rank]] == 0) peers_of_rank_0.insert(image[rank]);
    }
  }
  CHECK(peers_of_rank_0.size() <= 19);
}

TEST_CASE("isomorphic sub-demands are solved once") {
  // On a square, two chunks of each rank go to the far corner, at first both by the same side.
  const Network network(parse_topology(R"({"shape": "torus", "dimensions": [4],
      "link": {"gigabytes_per_second": 1, "latency_us": 1}})",
                                       "square"));
  const Replication none = no_replication(network.topology());
  const Quotient quotient(network, none);
  const Demand demand{quotient, quotient.representatives()};
  Forest forest{"", 2};
  for (int root = 0; root < 4; ++root) {
    Tree tree{root, std::vector<int>(4, root)};
    tree.parent[root] = -1;
    tree.parent[(root + 2) % 4] = (root + 1) % 4;
    forest.trees.insert(forest.trees.end(), 2, tree);
  }
  CHECK(heaviest(forest_loads(demand, forest)) == Approx(4e-3));
  Refiner refiner;
  Budget budget(600);
  CHECK(refiner.refine(demand, forest, budget));
  CHECK(heaviest(forest_loads(demand, forest)) == Approx(3e-3));
  CHECK(refiner.sub_demands() == 4);
  CHECK(refiner.classes() == 1);
}

TEST_CASE("a short all-reduce is gathered and reduced alike on all ranks") {
  Synthesis made = synthesize(Network(samples::example("dgx1")), {Collective::all_reduce, 64});
  CHECK(made.hops == 2);
  const ScheduleFacts facts = verify_imported_schedule(made.schedule).facts;
  CHECK(facts.same_bits);
  CHECK(facts.keeps_rank_order);
}

}  // namespace
}  // namespace ringrun::detail::synthesis
