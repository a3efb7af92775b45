#include "collectives/synthesis/rings.hpp"

#include <algorithm>
#include <limits>
#include <tuple>

namespace ringrun::detail::synthesis {
namespace {

constexpr std::int64_t kVisitsPerRing = 10'000'000;
constexpr int kMostRings = 8;

// Depth first, under a ceiling on every link's load.
class RingSearch {
 public:
  RingSearch(const Quotient& quotient, double ceiling, bool in_rank_order)
      : quotient_(quotient),
        ceiling_(ceiling),
        in_rank_order_(in_rank_order),
        loads_(quotient.resources()),
        visited_(quotient.ranks()),
        distance_(quotient.distances(0)) {
    for (int rank = 0; rank < quotient.ranks(); ++rank) {
      ways_in_.push_back(int(quotient.arcs_into(rank).size()));
    }
  }

  bool extend(int rank) {
    ring.push_back(rank);
    visited_[rank] = true;
    const bool last = int(ring.size()) == quotient_.ranks();
    // The widest arc first. Then the rank with the fewest ways left into it, and the one farthest
    // from the start, whose neighbours are needed at the end.
    std::vector<std::tuple<double, int, int, int>> choices;
    visits_left_ -= std::ssize(quotient_.arcs_from(rank));
    int cut_off = 0;
    for (const Arc* arc : quotient_.arcs_from(rank)) {
      const int ways = --ways_in_[arc->to];
      if (visited_[arc->to] && !(last && arc->to == 0)) {
        if (arc->to == 0 && ways == 0) cut_off = 2;
        continue;
      }
      cut_off += ways == 0;
      if (in_rank_order_ && arc->to != (rank + 1) % quotient_.ranks()) continue;
      choices.emplace_back(ways == 0 ? 0 : arc->us_per_byte, ways, -distance_[arc->to], arc->to);
    }
    std::ranges::sort(choices);
    // A rank that only this one can still enter must be next.
    choices.resize(cut_off > 1    ? 0
                   : cut_off == 1 ? std::min<std::size_t>(1, choices.size())
                                  : choices.size());
    for (const auto& choice : choices) {
      if (visits_left_ < 0) return false;
      const Arc& arc = *quotient_.arc(rank, std::get<3>(choice));
      add_arc_load(quotient_, arc, 1, loads_);
      const bool fits = std::ranges::all_of(
          arc.uses, [&](const Use& use) { return loads_[use.resource] < ceiling_; });
      if (fits && (last || extend(arc.to))) return true;
      add_arc_load(quotient_, arc, -1, loads_);
    }
    for (const Arc* arc : quotient_.arcs_from(rank)) ++ways_in_[arc->to];
    visited_[rank] = false;
    ring.pop_back();
    return false;
  }

  double load() const { return heaviest(loads_); }

  std::vector<int> ring;

 private:
  const Quotient& quotient_;
  double ceiling_;
  bool in_rank_order_;
  Loads loads_;
  std::vector<bool> visited_;
  std::vector<int> distance_;
  std::vector<int> ways_in_;  // from ranks that are not yet on the ring
  std::int64_t visits_left_ = kVisitsPerRing;
};

}  // namespace

std::vector<int> find_ring(const Quotient& quotient) {
  std::vector<int> best;
  double ceiling = std::numeric_limits<double>::infinity();
  for (int attempt = 0; attempt < kMostRings; ++attempt) {
    RingSearch search(quotient, ceiling, attempt == 0);
    if (search.extend(0)) {
      best = search.ring;
      ceiling = search.load() * (1 - 1e-6);
    } else if (attempt > 0) {
      break;
    }
  }
  return best;
}

Forest ring_forest(const std::vector<int>& ring, const std::vector<int>& roots) {
  std::vector<int> previous(ring.size());
  for (std::size_t at = 0; at < ring.size(); ++at)
    previous[ring[(at + 1) % ring.size()]] = ring[at];
  Forest forest{"ring"};
  for (const int root : roots) {
    forest.trees.push_back({root, previous});
    forest.trees.back().parent[root] = -1;
  }
  return forest;
}

}  // namespace ringrun::detail::synthesis
