#include "collectives/synthesis/folded_steps.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "collectives/verifier/step_graph.hpp"

namespace ringrun::detail::synthesis {

FoldedSteps::FoldedSteps(const Schedule& schedule, const Replication& replication) {
  using End = std::array<int, 4>;  // the leader that sends, its peer, the channel, and the step
  std::vector<End> sends;
  std::vector<End> receives;
  for (int rank = 0; rank < int(schedule.ranks.size()); ++rank) {
    if (replication.leader(rank) != rank) continue;
    const int first_lane = int(lanes.size());
    for (const Lane& lane : schedule.ranks[rank].lanes) {
      const int first = lanes.empty() ? 0 : lanes.back().end;
      lanes.push_back({rank, first, first + int(lane.size())});
    }
    for (int lane = first_lane; lane < int(lanes.size()); ++lane) {
      for (const Step& step : schedule.ranks[rank].lanes[lane - first_lane]) {
        const int id = int(steps.size());
        Node node{.lane = lane, .chunks = step.chunks, .first_awaited = int(awaited.size())};
        for (const StepRef& other : step.after) {
          awaited.push_back(lanes[first_lane + other.lane].first + other.step);
        }
        node.end_awaited = int(awaited.size());
        if (const Operand* link = find_link(step.sinks)) {
          node.peer = link->peer;
          sends.push_back({rank, link->peer, link->index, id});
        }
        if (const Operand* link = find_link(step.sources)) {
          const Permutation& image = replication.to_leader(link->peer);
          node.receives = true;
          receives.push_back({image[link->peer], image[rank], link->index, id});
        }
        steps.push_back(node);
      }
    }
  }
  if (sends.size() != receives.size()) {
    throw Error(Fault::internal, "a simulated schedule has unmatched messages");
  }
  std::ranges::sort(sends);
  std::ranges::sort(receives);
  for (std::size_t index = 0; index < sends.size(); ++index) {
    steps[sends[index].back()].receiver = receives[index].back();
  }
}

}  // namespace ringrun::detail::synthesis
