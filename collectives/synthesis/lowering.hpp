// Turns timetables, with all their images, into a schedule of MSCCL's steps.
//
// Each stream gets a lane at each end. All lanes follow the one order of the timetable, so the
// earliest unfinished send can always go, and nothing deadlocks.
#pragma once

#include "collectives/schedule.hpp"
#include "collectives/synthesis/timetable.hpp"

namespace ringrun::detail::synthesis {

struct Lowering {
  Collective collective;
  const std::vector<Permutation>& images;
  const Timetable* reduction;  // made for the reversed network, and run backwards; or null
  const Timetable* spreading;  // or null; alone in an all-reduce, it spreads the whole inputs
  // A lane finishes a tile before it starts the next. So with one channel the first sends of a tile
  // wait for the last of the tile before; with depths on separate channels, tiles overlap.
  int channels;
};

Schedule lower(const Lowering& lowering);

}  // namespace ringrun::detail::synthesis
