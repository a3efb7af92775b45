// From the times of all algorithms to a tuning table.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "collectives/algorithms/tuning.hpp"
#include "launcher/modes/bench/measurement.hpp"

namespace ringrun::detail {

// The algorithms' times for one collective and size.
struct Contest {
  Measurement built_in;                                 // the first run of the library's choice
  std::map<std::string, std::vector<double>> times_us;  // each round's median

  double median_us(const std::string& algorithm) const;
  // The built-in choice, unless another is quicker by more than noise.
  std::string winner() const;
};

// The contests of one collective follow one another, by rising size. A winner also gets the sizes
// that are nearer to its own than to the next, by ratio. Past twice the largest, no rule applies.
std::vector<TuningRule> make_rules(const std::vector<Contest>& contests);

// Keeps the old rules for collectives and job shapes that the new ones say nothing about.
std::vector<TuningRule> merge_rules(std::vector<TuningRule> old_rules,
                                    const std::vector<TuningRule>& new_rules);

}  // namespace ringrun::detail
