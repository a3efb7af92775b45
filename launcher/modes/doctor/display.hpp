// An examination as people read it.
#pragma once

#include <string>
#include <vector>

#include "launcher/modes/doctor/findings.hpp"

namespace ringrun::detail::doctor {

// The hosts, a matrix for each protocol, the groups and the findings.
std::string doctor_text(const Examination& examination, const std::vector<Finding>& findings);
std::string doctor_heat_map(const Examination& examination);

}  // namespace ringrun::detail::doctor
