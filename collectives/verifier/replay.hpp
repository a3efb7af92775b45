// Moves symbols through the steps in one possible order, and checks races, sizes and the result. If
// nothing races, every other order gives the same.
#pragma once

#include "collectives/verifier/precedence.hpp"

namespace ringrun::detail {

struct ReplayJob {
  const StepGraph& graph;
  std::span<const StepId> order;
  Precedence& precedence;
  Findings& findings;
  ScheduleFacts& facts;
  Schedule* imported;  // the graph's schedule, if Step::sized_like is to be filled in; else null
};

void replay_steps(const ReplayJob& job, bool in_place);

}  // namespace ringrun::detail
