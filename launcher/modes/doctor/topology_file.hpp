// An examination as a topology for `ringrun synth`.
#pragma once

#include <string>
#include <vector>

#include "launcher/modes/doctor/facts.hpp"

namespace ringrun::detail::doctor {

// Throws Fault::invalid_argument if a topology cannot have this many ranks.
void check_topology_ranks(int ranks);

// Why the hosts of these ranks cannot be described, or nothing if they can.
std::string obstacle_to_topology(const Examination& examination,
                                 const std::vector<int>& host_of_rank);

// Rates that differ only by noise are made equal, so that the synthesizer finds the symmetries.
std::string topology_text(const Examination& examination, const std::vector<int>& host_of_rank);

}  // namespace ringrun::detail::doctor
