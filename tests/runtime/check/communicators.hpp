#pragma once

#include "tests/runtime/check/case.hpp"

namespace ringrun::check {

// Splits, duplicates or takes a subset of `parent`, and checks the members and their order.
// Gives null on a rank that is left out.
ringrun_comm* derive_communicator(ringrun_comm* parent, Random random);

}  // namespace ringrun::check
