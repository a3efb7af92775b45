// What the diagnoser keeps about the ranks that a job goes on without.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "runtime/control/diagnosis/failure_diagnosis.hpp"

namespace ringrun::detail::control {

struct Losses {
  struct Sighting {
    int rank = 0;
    double at_seconds = 0;
  };
  struct HeldReport {
    ErrorReport report;
    double at_seconds = 0;
  };

  bool can_be_survived = false;  // from the end of all ranks' start-up until they have finalized
  std::set<int> written_off;
  std::set<std::string> named_hosts;
  std::deque<Sighting> unnamed;                 // written off, and still to get their warning
  std::vector<Sighting> doubtful;               // their wrapper has ended, and they may not have
  std::multimap<int, HeldReport> broken_links;  // by the peer
  std::optional<Verdict> latest;                // what the latest loss would have been as a verdict
  std::optional<Verdict> cause;                 // the latest that did not follow from another
  std::optional<std::string> given_up;          // by a rank, in these words
};

}  // namespace ringrun::detail::control
