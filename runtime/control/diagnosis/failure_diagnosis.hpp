// Finds the cause of a job's failure. The verdict is delayed briefly, because the first sign to
// arrive is often a neighbour's report of a broken link, and not the cause.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/control/diagnosis/digest_table.hpp"
#include "runtime/control/diagnosis/job_view.hpp"
#include "runtime/control/diagnosis/verdict.hpp"

namespace ringrun::detail::control {

// A fault as one rank saw it.
struct ErrorReport {
  int rank = 0;
  Fault fault = Fault::internal;
  int culprit = kNoRank;
  std::string text;
  std::optional<CallId> call{};  // of a mismatch: the ranks differ there, or before
};

// Each list is in order of arrival.
struct Evidence {
  std::vector<int> lost_ranks;  // ended or left when they should not have
  std::vector<ErrorReport> reports;
  std::optional<Conflict> conflict;

  bool empty() const { return lost_ranks.empty() && reports.empty() && !conflict; }
};

struct DiagnosisProgress {
  double seconds = 0;           // since the first sign
  bool has_daemons = true;      // if so, an exit status will follow a closed channel
  bool all_ended = false;       // all processes have ended
  bool is_searching = false;    // an earlier call may yet turn out to differ
  bool awaits_answers = false;  // ranks that have not answered may only be slow to be heard
};

// The verdict, or nothing if it is worth waiting for more. Gives one within four seconds, or
// else as soon as it awaits no answers.
std::optional<Verdict> diagnose_failure(const JobView& job, const Evidence& evidence,
                                        const DiagnosisProgress& progress);

}  // namespace ringrun::detail::control
