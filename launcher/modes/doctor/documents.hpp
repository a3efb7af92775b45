// Doctor's JSON: the lines from workers to the launcher, and the document of --json.
#pragma once

#include <variant>

#include "launcher/modes/doctor/findings.hpp"

namespace ringrun::detail::tcpbench {

std::string to_line(const HostFacts& host);
std::string to_line(const PathFacts& path);
// Other lines give nothing.
std::variant<std::monostate, HostFacts, PathFacts> facts_from_line(std::string_view line);

std::string doctor_document(const Examination& examination, const std::vector<Finding>& findings);

}  // namespace ringrun::detail::tcpbench
