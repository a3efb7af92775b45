// Gives each send a channel, and so a lane at each end.
//
// A lane finishes a tile before it starts the next. So where two ranks have one channel, the first
// sends of a tile wait for the last of the tile before; with stages on separate channels, tiles
// overlap. GPU executors have few lanes, so the stages that are farthest apart are separated first.
#pragma once

#include <span>
#include <vector>

#include "collectives/synthesis/symmetry.hpp"

namespace ringrun::detail::synthesis {

// A send, which stands for all its images.
struct Transfer {
  int from;
  int to;
  int stage;
  double ready_us;
};

struct Channel {
  int number;
  int sending_lane = -1;    // of the leader of `from`
  int receiving_lane = -1;  // of the leader of `to`
};

struct ChannelPlan {
  std::vector<Channel> channels;
  std::vector<int> channel_of;  // for each transfer, an index into those
  std::vector<int> lanes;       // how many each leader has; those that receive come first
};

// A rank sends on at most `most_channels`, and receives on as many, unless it has more peers than
// that or more steps than those lanes can hold.
ChannelPlan plan_channels(std::span<const Transfer> transfers, const Replication& replication,
                          int most_channels);

}  // namespace ringrun::detail::synthesis
