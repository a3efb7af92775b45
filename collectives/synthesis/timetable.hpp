// Puts the sends of a forest in an order, by list scheduling one tile of each chunk.
#pragma once

#include "collectives/synthesis/forest.hpp"

namespace ringrun::detail::synthesis {

struct Send {
  int tree;
  int from;
  int to;
  int target;  // the rank that the data is for; `to` unless a personalized chunk is being relayed
  int depth;   // 0 for a send by the root
  int feeder;  // the send that brings `from` the data, or -1
  double arrived_us = 0;
};

struct Timetable {
  std::vector<Send> sends;  // each after its feeder
  std::vector<int> roots;   // of each tree
  int chunks = 1;           // trees for each root
  int depth = 0;            // the most sends in a row
  double round_us = 0;      // until the last has arrived
  double handling_us = 0;   // of the port that has most messages to handle
};

Timetable make_timetable(const Demand& demand, const Forest& forest, double tile_bytes);

}  // namespace ringrun::detail::synthesis
