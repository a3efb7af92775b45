// The leaders' steps, numbered, as the simulator runs them.
//
// All ranks of an orbit do the same at the same time. So a leader's message to some rank arrives
// just when its image arrives at that rank's leader, and the two leaders can stand for all.
// Images that share a link share its rate, and so all leave it when the last would.
#pragma once

#include <span>
#include <vector>

#include "collectives/schedule.hpp"
#include "collectives/synthesis/symmetry.hpp"

namespace ringrun::detail::synthesis {

struct FoldedSteps {
  static constexpr int kNone = -1;

  struct Node {
    int lane = 0;
    int chunks = 0;
    bool receives = false;
    int peer = kNone;      // that it sends to
    int receiver = kNone;  // the step that takes the image of that message
    int first_awaited = 0;
    int end_awaited = 0;
  };
  struct LaneSpan {
    int rank;
    int first;
    int end;
  };

  // The schedule is correct, uses links only, and has these symmetries.
  FoldedSteps(const Schedule& schedule, const Replication& replication);

  std::span<const int> awaited_by(const Node& step) const {
    return {awaited.data() + step.first_awaited, awaited.data() + step.end_awaited};
  }

  std::vector<Node> steps;
  std::vector<LaneSpan> lanes;
  std::vector<int> awaited;  // steps of other lanes
};

}  // namespace ringrun::detail::synthesis
