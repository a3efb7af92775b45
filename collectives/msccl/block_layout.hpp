// How a lane appears in XML, where a step has one dependency and nops before it carry the others.
#pragma once

#include <vector>

#include "collectives/schedule.hpp"

namespace ringrun::detail {

struct BlockLayout {
  int send = -1;
  int recv = -1;
  int channel = 0;
  int elements = 0;           // <step> elements
  std::vector<int> position;  // of each of the lane's steps among those
  std::vector<bool> awaited;  // likewise: whether another step waits for it
};

std::vector<BlockLayout> lay_out_blocks(const RankSchedule& rank);

}  // namespace ringrun::detail
