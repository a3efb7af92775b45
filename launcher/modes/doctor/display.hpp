// An examination as people read it.
#pragma once

#include <string>
#include <vector>

#include "launcher/modes/doctor/findings.hpp"

namespace ringrun::detail {

// The hosts, a matrix for each protocol, and the findings.
std::string doctor_text(const tcpbench::Examination& examination,
                        const std::vector<tcpbench::Finding>& findings);
std::string doctor_heat_map(const tcpbench::Examination& examination);

}  // namespace ringrun::detail
