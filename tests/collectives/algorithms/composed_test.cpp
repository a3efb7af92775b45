// The schedules that are composed from levels are right wherever the ranks are.
#include <random>

#include "collectives/verifier/verifier.hpp"
#include "tests/collectives/algorithms/placements.hpp"
#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

using samples::Cluster;
using samples::Deal;
using samples::Placement;

// Uneven hosts, nodes and caches, with some ranks unbound. Half the time, neighbours are apart.
Placement random_placement(int ranks, std::mt19937& random) {
  const int hosts = 1 + static_cast<int>(random() % std::min(ranks, 1 << random() % 5));
  const unsigned nodes = 1 + random() % 4;
  const unsigned caches = 1 + random() % 10;
  Placement placement;
  for (int rank = 0; rank < ranks; ++rank) {
    const int skewed = static_cast<int>(std::min(random() % hosts, random() % hosts));
    placement.hosts.push_back(rank < hosts ? rank : skewed);
    placement.localities.push_back(
        {std::int16_t(int(random() % nodes) - 1), std::int16_t(int(random() % caches) - 1)});
  }
  std::ranges::shuffle(placement.hosts, random);
  if (random() % 2 == 0) std::ranges::sort(placement.hosts);
  return placement;
}

void prove_all(const Placement& placement, int root) {
  for (const Algorithm& algorithm : catalogue()) {
    if (!algorithm.name.starts_with("hierarchical")) continue;
    for (const bool has_boards : {true, false}) {
      if (!has_boards && algorithm.data_path != DataPath::links) continue;
      const Verification proof = verify_schedule(
          whole_schedule(algorithm, placement.hosts, has_root(algorithm.collective) ? root : 0,
                         placement.localities, has_boards));
      CAPTURE(algorithm.name, name_of(algorithm.collective), placement.hosts, root, has_boards);
      INFO(proof.summary());
      REQUIRE(proof.valid());
      CHECK(proof.facts.same_bits);
      CHECK(proof.facts.uneven_chunks);
      CHECK_FALSE((proof.facts.writes_input || proof.facts.writes_input_in_place));
      if (algorithm.order != ReductionOrder::any) CHECK(proof.facts.keeps_rank_order);
      if (algorithm.uneven) CHECK(proof.facts.uneven_blocks);
    }
  }
}

// Calls `visit` with each step of each rank.
void for_each_step(Schedule& schedule, auto visit) {
  for (RankSchedule& rank : schedule.ranks) {
    for (Lane& lane : rank.lanes) {
      for (Step& step : lane) visit(step);
    }
  }
}

}  // namespace

TEST_CASE("Composed schedules are right for random placements and roots") {
  std::mt19937 random(3);
  for (const int ranks : {1,  2,  2,  3,  3,  4,  4,  5,  5,  6,  7,  8,  9,  9, 10,
                          11, 12, 13, 14, 16, 17, 18, 20, 23, 26, 29, 33, 41, 70}) {
    prove_all(random_placement(ranks, random), static_cast<int>(random() % ranks));
  }
}

TEST_CASE("Composed schedules are right for even clusters, and for 256 ranks on a host") {
  for (const Cluster cluster : {Cluster{2, 1, 1, 2}, {2, 2, 1, 4}, {5, 1, 1, 3}, {3, 2, 2, 3}}) {
    for (const Deal deal : {Deal::in_blocks, Deal::interleaved}) prove_all(cluster.filled(deal), 3);
  }
  prove_all(Cluster{1, 2, 16, 8}.filled(Deal::interleaved), 101);
}

TEST_CASE("A composed schedule that reads a neighbouring chunk or slot is rejected") {
  const Placement placement = Cluster{2, 1, 1, 3}.filled(Deal::interleaved);
  int mutants = 0;
  for (const Algorithm& algorithm : catalogue()) {
    if (!algorithm.name.starts_with("hierarchical")) continue;
    Schedule schedule = whole_schedule(algorithm, placement.hosts, 1, placement.localities, true);
    for_each_step(schedule, [&](Step& step) {
      for (Operand& source : step.sources) {
        if (!uses_board(source.place)) continue;
        // A wait for a later slot of the same rank is as good, if that rank posts it.
        const int shift = source.place == Place::board && step.chunks == 0 ? -1 : 1;
        source.index += shift;
        CAPTURE(algorithm.name, name_of(algorithm.collective), mutants);
        CHECK_FALSE(verify_schedule(schedule).valid());
        source.index -= shift;
        ++mutants;
      }
    });
  }
  CHECK(mutants > 200);
}

TEST_CASE("Only leaders read across a boundary between caches or NUMA nodes") {
  const Placement placement = Cluster{1, 4, 4, 8}.filled(Deal::interleaved);
  const Schedule schedule = samples::chosen_schedule(Collective::reduce, 8, placement, 77);
  int across_nodes = 0;
  int across_caches = 0;
  for (int rank = 0; rank < placement.ranks(); ++rank) {
    for (const int reader : schedule.ranks[rank].board_readers.value()) {
      const Locality from = placement.localities[rank];
      across_nodes += from.numa_node != placement.localities[reader].numa_node ? 1 : 0;
      across_caches += from.l3_cache != placement.localities[reader].l3_cache ? 1 : 0;
    }
  }
  CHECK(across_nodes == 3);
  CHECK(across_caches == 15);
}

}  // namespace ringrun::detail
