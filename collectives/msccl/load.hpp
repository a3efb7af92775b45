// What the runtime needs of MSCCL XML.
#pragma once

#include <string>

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

}  // namespace ringrun::detail
