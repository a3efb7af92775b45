// Runs the jobs that time the candidates.
#pragma once

#include <vector>

#include "launcher/modes/tune/rules.hpp"

namespace ringrun::detail {

// `job` is of make_bench_job(). All candidates for one collective and size run by turns, round
// after round, so a change in the hosts' load favours none.
std::vector<Comparison> compare_algorithms(const LaunchOptions& options, const Job& job,
                                           const BenchSettings& settings);

// The network between the hosts that have ranks, as `ringrun synth` reads it.
std::string measure_topology(const LaunchOptions& options, const Placement& placement);

// Adds a schedule made for that network to each comparison. Winning schedules
// may fill `room_bytes`.
std::vector<Comparison> compare_with_schedules(const LaunchOptions& options, const Job& job,
                                               const BenchSettings& settings,
                                               const std::string& topology_text,
                                               std::size_t room_bytes);

}  // namespace ringrun::detail
