#include "collectives/verifier/verifier.hpp"

#include <array>

#include "collectives/verifier/boards.hpp"
#include "collectives/verifier/replay.hpp"
#include "collectives/verifier/shape.hpp"

namespace ringrun::detail {
namespace {

// Each stage takes for granted what the ones before it have proved.
void run_stages(const Schedule& schedule, Schedule* imported, Findings& findings,
                ScheduleFacts& facts) {
  check_shape(schedule, findings);
  if (findings.any()) return;
  check_use_of_boards(schedule, findings);
  if (findings.any()) return;
  const StepGraph graph(schedule, findings);
  if (findings.any()) return;
  const std::vector<StepId> order = order_steps(graph, findings);
  if (findings.any()) return;

  Precedence precedence(graph, order);
  precedence.check_peer_buffers(findings);
  if (schedule.collective == Collective::barrier) precedence.check_barrier(findings);
  const ReplayJob job{graph, order, precedence, findings, facts, imported};
  const bool broadcast = schedule.collective == Collective::broadcast;
  if (!findings.any() && schedule.out_of_place && !broadcast) replay_steps(job, false);
  if (!findings.any() && (schedule.in_place || broadcast)) replay_steps(job, true);
}

Verification verify_with(const Schedule& schedule, Schedule* imported) {
  Findings findings(imported != nullptr ? "thread block" : "lane");
  ScheduleFacts facts;
  run_stages(schedule, imported, findings, facts);
  return {findings.take(), facts};
}

}  // namespace

std::string_view name_of(Problem::Kind kind) {
  constexpr std::array<std::string_view, 6> kNames{"malformed", "unmatched", "size",
                                                   "deadlock",  "race",      "result"};
  return kNames[std::size_t(kind)];
}

std::string Verification::summary() const {
  std::string text;
  for (const Problem& problem : problems) text += (text.empty() ? "" : "\n") + problem.message;
  return text;
}

Verification verify_schedule(const Schedule& schedule) { return verify_with(schedule, nullptr); }

Verification verify_imported_schedule(Schedule& schedule) {
  return verify_with(schedule, &schedule);
}

}  // namespace ringrun::detail
