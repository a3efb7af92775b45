// Which ranks held the others up in one round.
//
// Ranks that wait for each other, directly or not, go at one pace and form a group. In a group, the
// rank that waits least works longest for the same steps. So no clocks need agreeing.
#pragma once

#include <vector>

#include "runtime/control/stragglers/timesheet.hpp"

namespace ringrun::detail::control {

struct Lag {
  int rank = 0;
  int group_size = 0;
  double kept_waiting_seconds = 0;  // a typical rank of its group
  bool has_released = false;        // that rank came to the end of a wait
};

// `sheets` is by rank, and may have empty ones. At most half of a group lags.
std::vector<Lag> find_lags(const std::vector<Timesheet>& sheets);

}  // namespace ringrun::detail::control
