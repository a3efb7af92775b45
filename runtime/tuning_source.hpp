// Gets the job's tuning table: from the launcher if that has it, since hosts may share no files,
// and else from this host's disk.
#pragma once

#include <string>

#include "collectives/engine/planner.hpp"
#include "runtime/wiring/wiring.hpp"

namespace ringrun::detail {

// Fills in `tuning` and `tuned_schedules`, and warns if the table does not suit the job. The wiring
// has been negotiated.
void load_tuning_settings(const std::string& path, Session& session, const Wiring& wiring,
                          Journal& journal, EngineSettings& settings);

}  // namespace ringrun::detail
