#include "collectives/verifier/precedence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "collectives/verifier/shape.hpp"

namespace ringrun::detail {
namespace {

// Keeps a contrived schedule from taking time that is quadratic in its size.
constexpr std::int64_t kFreeVisits = 400'000'000;
constexpr std::int64_t kVisitsPerStep = 1000;

}  // namespace

Precedence::Precedence(const StepGraph& graph, std::span<const StepId> order)
    : graph_(graph),
      turn_(graph.size()),
      visited_in_(graph.size()),
      visits_left_(kFreeVisits + kVisitsPerStep * graph.size()) {
  for (int turn = 0; turn < int(order.size()); ++turn) turn_[order[turn]] = turn;
}

template <typename Wanted>
StepId Precedence::search(std::span<const StepId> starts, int earliest_turn, Wanted wanted) {
  ++searches_;
  queue_.clear();
  const auto visit = [&](StepId id) {
    --visits_left_;
    if (turn_[id] < earliest_turn || visited_in_[id] == searches_) return;
    visited_in_[id] = searches_;
    queue_.push_back(id);
  };
  for (const StepId start : starts) visit(start);
  for (std::size_t next = 0; next < queue_.size(); ++next) {
    const StepId id = queue_[next];
    if (wanted(id)) return id;
    for (const StepId other : graph_.awaited(id)) visit(other);
    if (id != graph_.lanes()[graph_.lane_of(id)].first) visit(id - 1);
    if (visits_left_ < 0) {
      throw Error(Fault::invalid_argument,
                  "the schedule is too intricate to be proved free of races",
                  "let steps that use the same chunk wait for each other directly");
    }
  }
  return kNoStep;
}

bool Precedence::precedes(StepId earlier, StepId later) {
  const int lane = graph_.lane_of(earlier);
  const auto at_or_past = [&](StepId id) { return id >= earlier && graph_.lane_of(id) == lane; };
  if (at_or_past(later)) return true;
  for (const StepId other : graph_.awaited(later)) {
    --visits_left_;
    if (at_or_past(other)) return true;
  }
  const std::uint64_t lanes = std::uint64_t(lane) << 32 | std::uint32_t(graph_.lane_of(later));
  const auto known = proven_.find(lanes);
  if (known != proven_.end() && known->second.first >= earlier && known->second.second <= later) {
    return true;
  }
  const StepId found = search({&later, 1}, turn_[earlier], at_or_past);
  if (found != kNoStep) proven_[lanes] = {found, later};
  return found != kNoStep;
}

std::vector<StepId> Precedence::last_steps(int rank) const {
  std::vector<StepId> steps;
  for (const StepGraph::LaneSpan& lane : graph_.lanes_of(rank)) {
    if (lane.end != lane.first) steps.push_back(lane.end - 1);
  }
  return steps;
}

void Precedence::check_peer_buffers(Findings& findings) {
  // By owner and lane, the first and the last step that uses the owner's buffers.
  std::map<std::pair<int, int>, std::pair<StepId, StepId>> uses;
  for (StepId id = 0; id < graph_.size(); ++id) {
    const Step& step = graph_.step(id);
    if (step.chunks == 0) continue;
    for (const auto* operands : {&step.sources, &step.sinks}) {
      for (const Operand& operand : *operands) {
        if (!is_peer_buffer(operand.place) || operand.peer == graph_.rank_of(id)) continue;
        uses.try_emplace({operand.peer, graph_.lane_of(id)}, id, id).first->second.second = id;
      }
    }
  }
  for (const auto& [key, span] : uses) {
    const int owner = key.first;
    const StepId first = span.first;
    const StepId last = span.second;
    const std::string what = fmt::format("uses the buffers of rank {}", owner);
    if (search({&first, 1}, 0, [&](StepId id) { return graph_.rank_of(id) == owner; }) == kNoStep) {
      findings.add(Problem::Kind::race, graph_.place(first), what + ", which may not have begun");
    }
    if (search(last_steps(owner), turn_[last], [&](StepId id) { return id == last; }) == kNoStep) {
      findings.add(Problem::Kind::race, graph_.place(last), what + ", which may have ended");
    }
  }
}

void Precedence::check_barrier(Findings& findings) {
  const int ranks = int(graph_.schedule().ranks.size());
  for (int rank = 0; rank < ranks; ++rank) {
    std::vector<bool> heard(ranks);
    heard[rank] = true;
    int missing = ranks - 1;
    search(last_steps(rank), 0, [&](StepId id) {
      if (!heard[graph_.rank_of(id)]) --missing;
      heard[graph_.rank_of(id)] = true;
      return missing == 0;
    });
    if (missing == 0) continue;
    const auto silent = std::find(heard.begin(), heard.end(), false) - heard.begin();
    findings.add(Problem::Kind::result, {.rank = rank},
                 fmt::format("may leave the barrier before rank {} has entered", silent));
  }
}

}  // namespace ringrun::detail
