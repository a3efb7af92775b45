// Who waits for whom, and where those chains end.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/control/diagnosis/job_view.hpp"

namespace ringrun::detail::control {

struct Stall {
  enum class Kind {
    late,     // the chains end at ranks that are in no call, are stopped, or do not answer
    cycle,    // ranks wait for each other in different calls
    unclear,  // the same, but some have other threads or requests that may end it
    network,  // what one rank has sent does not reach another
    stuck,    // all ranks have made the call, and still nothing moves, or they await outsiders
  };
  Kind kind = Kind::late;
  std::vector<int> culprits;
  std::string text;
};

// Explains the waits of `least_seconds` and more, if there are any. A cycle takes precedence, and
// then the network. Other traffic hides neither, but a wait for a late rank counts only if there
// was none for `quiet_share` of that time.
std::optional<Stall> find_stall(const JobView& job, double least_seconds, double quiet_share = 1);

// A cycle that nothing can end: all ranks wait in collectives or patiently in finalize. The calls
// cannot show that ranks disagree if one has abandoned the communicator.
std::optional<Stall> find_wait_for_finalized(const JobView& job);

// One line for each set of ranks that are at the same place.
std::string describe_status(const JobView& job);

}  // namespace ringrun::detail::control
