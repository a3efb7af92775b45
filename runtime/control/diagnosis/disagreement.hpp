// Compares the ranks' histories, and finds the first call on which they disagree.
#pragma once

#include <optional>

#include "runtime/control/diagnosis/job_view.hpp"
#include "runtime/control/diagnosis/verdict.hpp"

namespace ringrun::detail::control {

struct Disagreement {
  Verdict verdict;        // names the minority and the field; on a tie, both sides and no culprit
  bool complete = false;  // every member has reached the call, so the minority cannot change
};

// To finalize, or to free a communicator, counts as the call after the last.
std::optional<Disagreement> find_disagreement(const JobView& job);

}  // namespace ringrun::detail::control
