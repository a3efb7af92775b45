#include "collectives/synthesis/narrowing.hpp"

#include <algorithm>
#include <numeric>

namespace ringrun::detail::synthesis {

Forest with_fewer_peers(const Demand& demand, Forest forest, int extra_hops) {
  const Quotient& quotient = demand.quotient;
  const int ranks = quotient.ranks();
  std::vector<bool> used(std::size_t(ranks) * ranks);
  const auto pair_of = [&](const Arc& arc) {
    const Permutation& image = quotient.replication().to_leader(arc.from);
    return image[arc.from] * ranks + image[arc.to];
  };
  std::vector<int> order(ranks);
  std::iota(order.begin(), order.end(), 0);
  for (Tree& tree : forest.trees) {
    const std::vector<int> old_depths = tree.depths();
    // Scattered, since the sums of scattered distances reach more ranks than those of adjacent
    // ones.
    std::ranges::sort(order, {}, [&](int rank) {
      return std::pair{old_depths[rank], std::uint32_t(rank) * 0x9E3779B1U};
    });
    std::vector<int> depths(ranks, -1);
    depths[tree.root] = 0;
    for (const int rank : std::span(order).subspan(1)) {
      const Arc* const old = quotient.arc(tree.parent[rank], rank);
      const Arc* best = old;
      for (const Arc* arc : quotient.arcs_into(rank)) {
        const int depth = depths[arc->from];
        if (depth < 0 || depth >= old_depths[rank] + extra_hops || !used[pair_of(*arc)]) continue;
        const bool is_better = !used[pair_of(*best)] || depth < depths[best->from];
        if (is_better && std::ranges::equal(arc->uses, old->uses)) best = arc;
      }
      used[pair_of(*best)] = true;
      tree.parent[rank] = best->from;
      depths[rank] = depths[best->from] + 1;
    }
  }
  return forest;
}

}  // namespace ringrun::detail::synthesis
