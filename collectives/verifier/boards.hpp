// The rules under which ranks use each other's memory. The engine relies on them and checks none.
#pragma once

#include "collectives/verifier/findings.hpp"

namespace ringrun::detail {

// The schedule has passed check_shape. That a shared chunk is written before it is read is left to
// the search for races.
void check_use_of_boards(const Schedule& schedule, Findings& findings);

}  // namespace ringrun::detail
