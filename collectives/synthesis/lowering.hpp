// Turns timetables into a schedule of MSCCL's steps.
//
// Each channel gets a lane at each end. All lanes follow the one order of the timetables, so the
// earliest unfinished send can always go, and nothing deadlocks.
#pragma once

#include "collectives/schedule.hpp"
#include "collectives/synthesis/channels.hpp"
#include "collectives/synthesis/timetable.hpp"

namespace ringrun::detail::synthesis {

struct Lowering {
  Collective collective;
  const Replication& replication;
  const Timetable* reduction;  // made for the reversed network, and run backwards; or null
  const Timetable* spreading;  // or null; alone in an all-reduce, it spreads the whole inputs
};

// The sends of both timetables, in the order in which they run.
std::vector<Transfer> list_transfers(const Lowering& lowering);

// `plan` is for those transfers. The result may be *folded*: only the leaders then have lanes,
// which is enough to judge it.
Schedule lower(const Lowering& lowering, const ChannelPlan& plan);

// Gives each rank without lanes the image of its leader's.
void unfold(Schedule& schedule, const Replication& replication);

}  // namespace ringrun::detail::synthesis
