// Loads a schedule once for each host, since each rank's share of that work grows with the job.
#pragma once

#include <string>

#include "collectives/journal.hpp"
#include "collectives/msccl/load.hpp"
#include "runtime/wiring/wiring.hpp"

namespace ringrun::detail {

// Of the ranks that share memory and name the same file, the first to come reads and verifies it.
// The others map its result and never read the file, so they run exactly what was verified.
LoadedSchedule load_shared_schedule(const std::string& path, int rank, const Wiring& wiring,
                                    Journal& journal);

}  // namespace ringrun::detail
