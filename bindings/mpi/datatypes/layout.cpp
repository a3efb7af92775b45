#include "bindings/mpi/datatypes/layout.hpp"

#include <algorithm>

namespace ringrun::detail::mpi {
namespace {

// A longer body is shared. Copying it would make memory grow faster than the description.
constexpr std::size_t kMostInlinedSteps = 8;
// Runs of one length are copied with no branch, which a few joined neighbours do not make up for.
constexpr std::size_t kLeastGainFromJoining = 4;

bool are_alike(const std::vector<Step>& steps) {
  const Step& first = steps.front();
  return std::ranges::all_of(steps, [&first](const Step& step) {
    return step.bytes == first.bytes && step.repeats == first.repeats &&
           step.stride_bytes == first.stride_bytes && step.body == first.body;
  });
}

bool are_runs_of_one_length(const std::vector<Step>& steps) {
  return steps.front().is_one_run() && are_alike(steps);
}

bool are_evenly_spaced(const std::vector<Step>& steps) {
  const MPI_Count spacing_bytes = steps[1].offset_bytes - steps[0].offset_bytes;
  const auto differs = [spacing_bytes](const Step& step, const Step& next) {
    return next.offset_bytes - step.offset_bytes != spacing_bytes;
  };
  return std::ranges::adjacent_find(steps, differs) == steps.end();
}

void append_step(std::vector<Step>& steps, const Step& step) {
  if (!steps.empty() && steps.back().is_one_run() && step.is_one_run() &&
      steps.back().offset_bytes + steps.back().bytes == step.offset_bytes) {
    steps.back().bytes += step.bytes;
  } else {
    steps.push_back(step);
  }
}

// Opens short bodies that occur once, and joins runs that touch.
std::vector<Step> joined(const std::vector<Step>& steps) {
  std::vector<Step> result;
  for (const Step& step : steps) {
    if (step.body == nullptr || step.repeats > 1 || step.body->steps.size() > kMostInlinedSteps) {
      append_step(result, step);
      continue;
    }
    for (Step inner : step.body->steps) {
      inner.offset_bytes += step.offset_bytes;
      append_step(result, inner);
    }
  }
  return result;
}

}  // namespace

Sequence::Sequence(std::vector<Step> in_order) : steps(std::move(in_order)) {
  steps.shrink_to_fit();
  for (Step& step : steps) {
    step.packed_before = bytes;
    bytes += step.total_bytes();
    is_innermost = is_innermost && step.body == nullptr;
  }
  if (!std::ranges::all_of(steps, &Step::is_one_run)) return;
  const auto [shortest, longest] = std::ranges::minmax(steps, {}, &Step::bytes);
  shortest_run_bytes = shortest.bytes;
  longest_run_bytes = longest.bytes;
  if (shortest_run_bytes != longest_run_bytes) return;
  run_offsets.reserve(steps.size());
  for (const Step& step : steps) run_offsets.push_back(step.offset_bytes);
}

Step Layout::enclose(std::vector<Step> steps) {
  const MPI_Count offset_bytes = steps.front().offset_bytes;
  for (Step& step : steps) step.offset_bytes -= offset_bytes;
  const Sequence& body = *sequences_.emplace_back(std::make_unique<Sequence>(std::move(steps)));
  return {.offset_bytes = offset_bytes, .bytes = body.bytes, .body = &body};
}

Step Layout::repeat(Step step, MPI_Count count, MPI_Count spacing_bytes) {
  while (!step.try_repeat(count, spacing_bytes)) step = enclose({step});
  return step;
}

Step Layout::concatenate(std::vector<Step> steps) {
  if (steps.empty()) return {};
  const auto is_progression = [&steps] {
    return steps.size() == 1 || (are_alike(steps) && are_evenly_spaced(steps));
  };
  if (!is_progression()) {
    std::vector<Step> fewer = joined(steps);
    if (!are_runs_of_one_length(steps) || are_runs_of_one_length(fewer) ||
        fewer.size() * kLeastGainFromJoining <= steps.size()) {
      steps = std::move(fewer);
    }
    if (!is_progression()) return enclose(std::move(steps));
  }
  if (steps.size() == 1) return steps.front();
  return repeat(steps.front(), std::ssize(steps), steps[1].offset_bytes - steps[0].offset_bytes);
}

void Layout::set_whole(const Step& step) {
  whole_ = step;
  if (step.repeats > 1) whole_as_body_ = enclose({step}).body;
}

}  // namespace ringrun::detail::mpi
