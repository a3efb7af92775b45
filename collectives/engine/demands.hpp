// What a call demands of the schedule that runs it.
#pragma once

#include <string>

#include "collectives/algorithms/selection.hpp"
#include "collectives/engine/operation.hpp"
#include "collectives/msccl/load.hpp"

namespace ringrun::detail {

// How a reduction's partial results travel, if not as its own elements and operator; else null.
const MeanKernels* partial_kernels(const Call& call, bool reproducible);

// Fills in `order` and `partial_width`, given the other traits.
void demand_order(const Call& call, bool reproducible, CallTraits& traits);

// Empty if the schedule can run the call. Otherwise the reason, as words that follow "it".
std::string why_not_imported(const LoadedSchedule& imported, const Call& call,
                             const CallTraits& traits);

// What is left of a schedule that sends each block straight to its rank, if a SparseCall takes care
// of the empty blocks and the short ones.
RankSchedule direct_steps(const RankSchedule& schedule, const Call& call);

}  // namespace ringrun::detail
