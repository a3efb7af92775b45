// All steps of all ranks, numbered, with what each waits for. Streams are first in, first out and a
// board slot has one writer, so none of this depends on timing.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "collectives/verifier/findings.hpp"

namespace ringrun::detail {

// Steps are numbered through each lane, and lanes through each rank.
using StepId = std::int32_t;
inline constexpr StepId kNoStep = -1;

class StepGraph {
 public:
  struct LaneSpan {
    int rank;
    int lane;  // within the rank
    StepId first;
    StepId end;
  };

  // The schedule has passed check_shape. Reports messages and board slots that do not match up.
  StepGraph(const Schedule& schedule, Findings& findings);

  const Schedule& schedule() const { return schedule_; }
  StepId size() const { return StepId(nodes_.size()); }
  const std::vector<LaneSpan>& lanes() const { return lanes_; }
  std::span<const LaneSpan> lanes_of(int rank) const;

  const Step& step(StepId id) const { return *nodes_[id].step; }
  int lane_of(StepId id) const { return nodes_[id].lane; }  // an index into lanes()
  int rank_of(StepId id) const { return lanes_[nodes_[id].lane].rank; }
  StepPlace place(StepId id) const;

  StepId sender(StepId receiver) const { return nodes_[receiver].sender; }
  // The step that receives the previous message on this sender's stream.
  StepId makes_room(StepId sender) const { return nodes_[sender].makes_room; }
  // What must finish before the step starts, other than the step before it in its lane.
  std::span<const StepId> awaited(StepId id) const {
    return {awaited_.data() + awaited_begin_[id], awaited_.data() + awaited_begin_[id + 1]};
  }

 private:
  struct Node {
    const Step* step;
    int lane;
    StepId sender = kNoStep;
    StepId makes_room = kNoStep;
  };

  void match_messages(Findings& findings);
  void match_stream(std::span<const StepId> sends, std::span<const StepId> receives,
                    Findings& findings);
  std::vector<std::vector<StepId>> find_board_writers(Findings& findings) const;
  void collect_waits(Findings& findings);

  const Schedule& schedule_;
  std::vector<LaneSpan> lanes_;
  std::vector<int> first_lane_;  // of each rank, and one more
  std::vector<Node> nodes_;
  std::vector<StepId> awaited_;
  std::vector<std::uint32_t> awaited_begin_;
};

// An order in which the steps can start if each stream buffers one message. Waiting never disables
// a step, so if one order exists then no timing deadlocks. Otherwise reports the cycle of waits.
std::vector<StepId> order_steps(const StepGraph& graph, Findings& findings);

// The link among the operands, or null.
const Operand* find_link(const std::vector<Operand>& operands);

}  // namespace ringrun::detail
