#include "collectives/engine/tuned_schedules.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collectives/engine/demands.hpp"

namespace ringrun::detail {

FittingSchedules::FittingSchedules(const TunedSchedules& tuned, std::span<const int> world_ranks,
                                   int own_rank)
    : tuned_(tuned), may_warn_(own_rank == 0 && world_ranks.size() > 1) {
  for (const PlacedSchedule& schedule : tuned.all) {
    if (std::ranges::equal(schedule.placement, world_ranks, {}, {}, std::cref(tuned.host_name)))
      fitting_.push_back(&schedule);
  }
}

const LoadedSchedule* FittingSchedules::choose(const Call& call, const CallTraits& traits,
                                               std::string_view forced,
                                               std::span<const TuningRule> rules) const {
  if (why_not_usable(forced, traits).empty() || traits.uneven || traits.bytes == 0) return nullptr;
  // On one host's board it would displace the direct algorithm and CUDA IPC, which were not timed.
  if (traits.data_path == DataPath::board) return nullptr;
  const LoadedSchedule* schedule =
      forced == kScheduleAlgorithm ? first_for(call.collective) : by_rules(traits, rules);
  if (schedule == nullptr || !why_not_imported(*schedule, call, traits).empty()) return nullptr;
  // A table may change the speed, but ranks must still get equal results.
  const bool may_differ =
      !schedule->facts.same_bits && call.reducer != nullptr && !call.reducer->is_exact;
  return may_differ ? nullptr : schedule;
}

const LoadedSchedule* FittingSchedules::first_for(Collective collective) const {
  for (const PlacedSchedule* schedule : fitting_) {
    if (schedule->loaded.collective == collective) return &schedule->loaded;
  }
  return nullptr;
}

const LoadedSchedule* FittingSchedules::by_rules(const CallTraits& traits,
                                                 std::span<const TuningRule> rules) const {
  const TuningRule* unfit = nullptr;
  for (const TuningRule& rule : rules) {
    if (!rule.covers(traits.collective, traits.bytes)) continue;
    const bool has_shape = rule.ranks == traits.ranks && rule.hosts == traits.hosts;
    if (has_shape || unfit == nullptr) unfit = &rule;
    if (!has_shape) continue;
    const auto found = std::ranges::find(fitting_, rule.schedule, &PlacedSchedule::name);
    if (found != fitting_.end()) return &(*found)->loaded;
    break;
  }
  if (unfit != nullptr && !unfit->schedule.empty() && may_warn_ && tuned_.warn) {
    tuned_.warn(fmt::format(
        "the tuning table's schedule for {} was made for another placement than that of a "
        "communicator of {} ranks, which gets a built-in algorithm; run `ringrun tune "
        "--synthesize` with that communicator's hosts, in its order",
        name_of(traits.collective), traits.ranks));
  }
  return nullptr;
}

}  // namespace ringrun::detail
