#pragma once

#include <string>

#include "runtime/control/coordinator/coordinator.hpp"

namespace ringrun::detail {

// Appends an entry of "ranks" for each rank of a world, whose coordinator has just made a survey.
// They are text, with commas between, since a tree of JSON would take ten times the memory.
void add_rank_statuses(const control::Coordinator& coordinator, int world, std::string& entries);

}  // namespace ringrun::detail
