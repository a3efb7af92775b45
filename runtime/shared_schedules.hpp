// Loads a schedule once for each host, since each rank's share of that work grows with the job.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "collectives/journal.hpp"
#include "collectives/msccl/load.hpp"
#include "runtime/wiring/wiring.hpp"

namespace ringrun::detail {

struct ScheduleSource {
  std::optional<std::uint64_t> key;  // equal on ranks that would read the same text, if known
  std::string label;                 // for messages
  std::function<LoadedSchedule()> read_and_verify;
};

// Of the ranks that share memory and have the same key, the first to come reads and verifies.
// The others map its result and never read the text, so they run exactly what was verified.
LoadedSchedule load_shared_schedule(const ScheduleSource& source, int rank, const Wiring& wiring,
                                    Journal& journal);
LoadedSchedule load_shared_schedule(const std::string& path, int rank, const Wiring& wiring,
                                    Journal& journal);

}  // namespace ringrun::detail
