// From the times of all algorithms to a tuning table.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collectives/algorithms/tuning.hpp"
#include "launcher/modes/bench/measurement.hpp"
#include "launcher/modes/tune/synth_process.hpp"

namespace ringrun::detail {

// The algorithms' times for one collective and size.
struct Comparison {
  Measurement built_in;                                 // the first run of the library's choice
  std::map<std::string, std::vector<double>> times_us;  // each round's median
  std::optional<SynthesizedSchedule> schedule;          // timed as kScheduleAlgorithm

  double median_us(const std::string& algorithm) const;
  std::optional<double> schedule_median_us() const;
  // The built-in choice, unless another algorithm is quicker by more than noise.
  std::string best_algorithm() const;
  // That, unless the schedule is quicker still by as much.
  std::string chosen() const;
};

// The comparisons of one collective must be adjacent, by rising size. A rule reaches up to the
// geometric mean of its size and the next one, and the last rule to twice its size. If there are
// schedules to choose from, the first reaches down to half its size, and not to 0.
TuningTable make_table(const std::vector<Comparison>& comparisons,
                       const std::vector<std::string>& placement);

// Keeps the old rules for collectives and job shapes that the new ones say nothing about, with
// their schedules.
TuningTable merge_tables(TuningTable old_table, TuningTable new_table);

}  // namespace ringrun::detail
