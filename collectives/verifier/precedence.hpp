// Which steps precede which under every timing.
//
// Vector clocks would need a word for each lane in each message, and 512 ranks have tens of
// thousands of lanes. Nearly every question is settled by a step's own lane or waits, so the rest
// search backwards, over only those steps that started in between.
#pragma once

#include <unordered_map>

#include "collectives/verifier/step_graph.hpp"

namespace ringrun::detail {

class Precedence {
 public:
  // `order` is that of order_steps, and complete.
  Precedence(const StepGraph& graph, std::span<const StepId> order);

  // `earlier` comes before `later` in the order, or is the same step.
  bool precedes(StepId earlier, StepId later);

  // Peers use a rank's buffers only while it is in the call.
  void check_peer_buffers(Findings& findings);
  // No rank leaves a barrier before all have entered.
  void check_barrier(Findings& findings);

 private:
  // The nearest of `starts` and the steps before them that `wanted` accepts, or kNoStep.
  template <typename Wanted>
  StepId search(std::span<const StepId> starts, int earliest_turn, Wanted wanted);
  std::vector<StepId> last_steps(int rank) const;

  const StepGraph& graph_;
  std::vector<int> turn_;  // each step's position in the order
  std::vector<std::uint32_t> visited_in_;
  std::uint32_t searches_ = 0;
  std::int64_t visits_left_;
  std::vector<StepId> queue_;
  // For two lanes, the last pair of their steps that a search found to be ordered.
  std::unordered_map<std::uint64_t, std::pair<StepId, StepId>> proven_;
};

}  // namespace ringrun::detail
