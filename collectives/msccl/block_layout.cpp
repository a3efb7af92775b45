#include "collectives/msccl/block_layout.hpp"

#include <algorithm>

#include "collectives/verifier/step_graph.hpp"

namespace ringrun::detail {

std::vector<BlockLayout> lay_out_blocks(const RankSchedule& rank) {
  std::vector<BlockLayout> blocks;
  for (const Lane& lane : rank.lanes) {
    BlockLayout& block = blocks.emplace_back();
    block.awaited.resize(lane.size());
    for (const Step& step : lane) {
      if (const Operand* link = find_link(step.sources)) {
        block.recv = link->peer;
        block.channel = link->index;
      }
      if (const Operand* link = find_link(step.sinks)) {
        block.send = link->peer;
        block.channel = link->index;
      }
      block.elements += std::max(int(step.after.size()), 1);
      block.position.push_back(block.elements - 1);
    }
  }
  for (const Lane& lane : rank.lanes) {
    for (const Step& step : lane) {
      for (const StepRef& other : step.after) blocks[other.lane].awaited[other.step] = true;
    }
  }
  return blocks;
}

}  // namespace ringrun::detail
