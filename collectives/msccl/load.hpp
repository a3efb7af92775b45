// What the runtime needs of MSCCL XML.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "collectives/verifier/verifier.hpp"

namespace ringrun::detail {

struct LoadedSchedule {
  Schedule schedule;  // uses only input, output, scratch and links
  ScheduleFacts facts;
  std::uint64_t digest = 0;  // of the steps: equal on two ranks that loaded the same schedule
};

// The longest tile with which a schedule from a file runs. Scratch holds a tile for each of its
// chunks, so tiles shrink where it has many.
std::size_t imported_tile_bytes(const Schedule& schedule);

// Reads and verifies a file. One that is unreadable, malformed or wrong throws
// Fault::invalid_argument with the file and the place.
LoadedSchedule load_schedule(const std::string& path);
// In the order given. Two that are for the same collective and rank count are refused.
std::vector<LoadedSchedule> load_schedules(std::span<const std::string> paths);

std::string describe_calls(const Schedule& schedule);  // "all_reduce on 3 ranks"

}  // namespace ringrun::detail
