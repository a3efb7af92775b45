// Checks of schedules and tuning tables. Files that do not fit the job stay loaded, since they may
// suit a smaller communicator.
#pragma once

#include <span>

#include "collectives/algorithms/tuning.hpp"
#include "collectives/msccl/load.hpp"
#include "runtime/options/options.hpp"

namespace ringrun::detail {

// `schedules` are what the files of `options` hold.
void warn_of_unfit_schedules(const Options& options, std::span<const LoadedSchedule> schedules,
                             int ranks);

// A warning, or nothing if the table suits a job whose ranks are on these hosts.
std::string describe_unfit_table(const std::string& path, const TuningTable& table,
                                 const std::vector<std::string>& placement, int hosts);

// Proves it right, and that it is for its placement and the calls of its rules. Throws
// Fault::invalid_argument if not.
LoadedSchedule verify_table_schedule(const std::string& path, const TableSchedule& schedule,
                                     std::span<const TuningRule> rules);

}  // namespace ringrun::detail
