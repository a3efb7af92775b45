// The coarse pass: makes forests in every way that the budget allows, and ranks them by an estimate
// that needs no replication and no simulation.
#pragma once

#include <functional>
#include <string_view>

#include "collectives/synthesis/forest.hpp"

namespace ringrun::detail::synthesis {

using ShowProgress = std::function<void(std::string_view activity, double done, double total)>;

struct Candidate {
  Forest forest;
  double estimate_us;
};

struct CoarseSearch {
  const Demand& demand;
  double block_bytes;       // of what each root spreads, or sends to each rank
  std::int64_t most_sends;  // which a forest of one chunk may exceed
  double good_enough_us;    // an estimate at which the search ends
  const ShowProgress& show;
};

Candidate estimate(const Demand& demand, Forest forest, double block_bytes);

// Adds a small penalty for more chunks, whose messages take the CPU even where they cost no time.
double weigh_chunks(double time_us, int chunks);

// The best first.
void rank_candidates(std::vector<Candidate>& candidates);

// Ranked, and always with a forest of one chunk. Adds the number of sketches kept to `sketches`.
std::vector<Candidate> search_forests(const CoarseSearch& search, Budget& budget, int& sketches);

}  // namespace ringrun::detail::synthesis
