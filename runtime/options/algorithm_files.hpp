// Warnings about schedules and tuning tables that do not fit the job. Such files stay loaded, since
// they may suit a smaller communicator.
#pragma once

#include <span>

#include "collectives/algorithms/tuning.hpp"
#include "collectives/msccl/load.hpp"
#include "runtime/options/options.hpp"

namespace ringrun::detail {

// `schedules` and `tuning` are what the files of `options` hold.
void warn_of_unfit_files(const Options& options, std::span<const LoadedSchedule> schedules,
                         std::span<const TuningRule> tuning, int ranks, int hosts);

}  // namespace ringrun::detail
