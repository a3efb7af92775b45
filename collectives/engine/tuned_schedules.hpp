// The schedules of a tuning table, and the calls that they serve.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "collectives/algorithms/selection.hpp"
#include "collectives/engine/operation.hpp"
#include "collectives/msccl/load.hpp"

namespace ringrun::detail {

struct PlacedSchedule {
  std::string name;
  std::vector<std::string> placement;  // the host of each rank
  LoadedSchedule loaded;
};

struct TunedSchedules {
  std::vector<PlacedSchedule> all;                   // that some communicator of the job could fit
  std::function<const std::string&(int)> host_name;  // of a world rank
  std::function<void(const std::string&)> warn;      // of a schedule that does not fit; optional
};

// Those whose placement is that of one communicator.
class FittingSchedules {
 public:
  FittingSchedules(const TunedSchedules& tuned, std::span<const int> world_ranks, int own_rank);

  bool has_one_for(Collective collective) const { return first_for(collective) != nullptr; }
  // Null if a built-in algorithm is to run the call. `forced` may be kScheduleAlgorithm, which
  // takes a schedule whatever the rules say.
  const LoadedSchedule* choose(const Call& call, const CallTraits& traits, std::string_view forced,
                               std::span<const TuningRule> rules) const;

 private:
  const LoadedSchedule* first_for(Collective collective) const;
  const LoadedSchedule* by_rules(const CallTraits& traits, std::span<const TuningRule> rules) const;

  const TunedSchedules& tuned_;
  std::vector<const PlacedSchedule*> fitting_;
  bool may_warn_;
};

}  // namespace ringrun::detail
