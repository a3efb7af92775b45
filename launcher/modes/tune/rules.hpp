// From the times of all algorithms to a tuning table.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "collectives/algorithms/tuning.hpp"
#include "launcher/modes/bench/measurement.hpp"

namespace ringrun::detail {

// The algorithms' times for one collective and size.
struct Comparison {
  Measurement built_in;                                 // the first run of the library's choice
  std::map<std::string, std::vector<double>> times_us;  // each round's median

  double median_us(const std::string& algorithm) const;
  // The built-in choice, unless another is quicker by more than noise.
  std::string chosen() const;
};

// The comparisons of one collective must be adjacent, by rising size. A rule reaches up to the
// geometric mean of its size and the next one, and the last rule to twice its size.
std::vector<TuningRule> make_rules(const std::vector<Comparison>& comparisons);

// Keeps the old rules for collectives and job shapes that the new ones say nothing about.
std::vector<TuningRule> merge_rules(std::vector<TuningRule> old_rules,
                                    const std::vector<TuningRule>& new_rules);

}  // namespace ringrun::detail
