#include "collectives/synthesis/coarse_search.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "collectives/schedule.hpp"
#include "collectives/synthesis/packing.hpp"
#include "collectives/synthesis/simulator.hpp"
#include "collectives/synthesis/sketches.hpp"
#include "collectives/synthesis/timetable.hpp"

namespace ringrun::detail::synthesis {
namespace {

constexpr std::array kChunkCounts{1, 2, 3, 4, 6, 7, 8, 12, 16, 24};
// Shorter chunks gain nothing, even where a topology says that messages are free.
constexpr double kLeastChunkBytes = 4096;
// With more orbits than this the symmetry is too poor for sketches to be worth their search.
constexpr std::size_t kMostSketchedRoots = 8;

std::vector<int> chunk_counts(const CoarseSearch& search) {
  const Demand& demand = search.demand;
  const std::int64_t sends_per_chunk = std::ssize(demand.roots) *
                                       std::ssize(demand.quotient.images()) *
                                       (demand.quotient.ranks() - 1);
  std::vector<int> counts;
  for (const int chunks : kChunkCounts) {
    if (chunks == 1 || (search.block_bytes / chunks >= kLeastChunkBytes &&
                        chunks * sends_per_chunk <= search.most_sends)) {
      counts.push_back(chunks);
    }
  }
  return counts;
}

// Empty unless every root has a sketch.
std::vector<std::vector<Tree>> sketch_pools(const CoarseSearch& search, Budget& budget) {
  const std::vector<int>& roots = search.demand.roots;
  if (roots.size() > kMostSketchedRoots) return {};
  std::vector<std::vector<Tree>> pools;
  for (const int root : roots) {
    search.show("searching sketches", double(pools.size()), double(roots.size()));
    pools.push_back(search_sketches(search.demand, root, budget));
    if (pools.back().empty()) return {};
  }
  return pools;
}

}  // namespace

Candidate estimate(const Demand& demand, Forest forest, double block_bytes) {
  const auto [tiles, tile_bytes] = tile_chunk(block_bytes / forest.chunks);
  const Timetable table = make_timetable(demand, forest, tile_bytes);
  const double round_us = std::max(table.round_us, table.handling_us);
  double period_us =
      std::max(heaviest(forest_loads(demand, forest)) * tile_bytes, table.handling_us);
  // A rank that is both a root and a receiver has at most kTilesInFlight rounds under way.
  const bool has_many_roots = demand.roots.size() * demand.quotient.images().size() > 1;
  if (has_many_roots) period_us = std::max(period_us, round_us / kTilesInFlight);
  return {std::move(forest), round_us + double(tiles - 1) * period_us};
}

double weigh_chunks(double time_us, int chunks) { return time_us * std::pow(chunks, 0.003); }

void rank_candidates(std::vector<Candidate>& candidates) {
  std::ranges::stable_sort(candidates, {}, [](const Candidate& candidate) {
    return weigh_chunks(candidate.estimate_us, candidate.forest.chunks);
  });
}

std::vector<Candidate> search_forests(const CoarseSearch& search, Budget& budget, int& sketches) {
  const Demand& demand = search.demand;
  std::vector<Candidate> candidates;
  const auto consider = [&](Forest forest) {
    if (forest.chunks > 1 && count_sends(demand, forest) > search.most_sends) return;
    Candidate fresh = estimate(demand, std::move(forest), search.block_bytes);
    const bool known = std::ranges::any_of(candidates, [&](const Candidate& old) {
      return old.forest.chunks == fresh.forest.chunks && old.estimate_us == fresh.estimate_us;
    });
    if (!known) candidates.push_back(std::move(fresh));
  };

  const std::vector<int> counts = chunk_counts(search);
  const std::vector<std::vector<Tree>> pools = sketch_pools(search, budget);
  for (const std::vector<Tree>& pool : pools) sketches += int(pool.size());
  if (pools.size() == 1) {
    for (const Tree& tree : pools[0]) consider({"sketches", 1, {tree}});
  }
  for (const int chunks : counts) {
    if (!pools.empty()) {
      search.show("mixing sketches", chunks, counts.back());
      if (auto forest = mix_sketches(demand, pools, chunks, budget)) consider(std::move(*forest));
    }
    for (const Packing style : {Packing::balanced, Packing::shortest, Packing::shallow}) {
      const bool affordable = packing_cost(demand, chunks) <= budget.arc_visits;
      if (!candidates.empty() && (!affordable || budget.out_of_time())) continue;
      search.show("packing trees", chunks, counts.back());
      consider(pack_trees(demand, chunks, style, budget));
    }
    if (std::ranges::min_element(candidates, {}, &Candidate::estimate_us)->estimate_us <=
        search.good_enough_us)
      break;
  }
  rank_candidates(candidates);
  return candidates;
}

}  // namespace ringrun::detail::synthesis
