// From the first sign that a job has failed to its one verdict. Signs are held briefly, because the
// first to arrive is often a neighbour's complaint and not the cause.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/control/diagnosis/digest_table.hpp"
#include "runtime/control/diagnosis/job_view.hpp"
#include "runtime/control/diagnosis/verdict.hpp"

namespace ringrun::detail::control {

// A fault as one rank saw it.
struct Complaint {
  int rank = 0;
  Fault fault = Fault::internal;
  int culprit = kNoRank;
  std::string text;
};

// Each list is in order of arrival.
struct Evidence {
  std::vector<int> lost_ranks;  // ended or left when they should not have
  std::vector<Complaint> complaints;
  std::optional<Conflict> conflict;

  bool empty() const { return lost_ranks.empty() && complaints.empty() && !conflict; }
};

struct InquestProgress {
  double seconds = 0;         // since the first sign
  bool has_daemons = true;    // so an exit status will follow a closed channel
  bool nothing_more = false;  // all processes have ended
};

// The verdict, or nothing if it is worth waiting for more. Gives one within four seconds.
std::optional<Verdict> weigh_evidence(const JobView& job, const Evidence& evidence,
                                      const InquestProgress& progress);

}  // namespace ringrun::detail::control
