// Which algorithm runs a call. The choice depends only on facts that all ranks agree on.
#pragma once

#include <cstdint>
#include <span>

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/tuning.hpp"

namespace ringrun::detail {

struct CallTraits {
  Collective collective = Collective::barrier;
  std::uint64_t bytes = 0;  // the larger of a rank's two buffers; 0 where only the root knows
  int ranks = 1;
  int hosts = 1;
  bool oversubscribed = false;  // some host has more ranks than CPUs
  bool uneven = false;
  DataPath data_path = DataPath::links;        // the best that the ranks can use
  ReductionOrder order = ReductionOrder::any;  // the weakest that the operator allows
  int most_host_ranks = 1;
  // These two decide what a chain costs.
  int runs_of_a_host = 1;  // the most runs of consecutive ranks that one host holds
  int partial_width = 1;   // the bytes of a partial result over those of an element
};

int most_runs_of_a_host(std::span<const int> host_of_rank);
int most_ranks_of_a_host(std::span<const int> host_of_rank, int hosts);

bool applies(const Algorithm& algorithm, const CallTraits& traits);
// Empty if the algorithm called `name` applies. Otherwise the reason, as words that follow "it".
std::string_view why_not_usable(std::string_view name, const CallTraits& traits);

// The first that applies of: the algorithm called `forced`, the tuned rules, the built-in table.
const Algorithm& select_algorithm(const CallTraits& traits, std::string_view forced = {},
                                  std::span<const TuningRule> tuned = {});

}  // namespace ringrun::detail
