// Doctor's JSON: the messages from workers to the launcher, and the document of --json.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "launcher/modes/doctor/findings.hpp"

namespace ringrun::detail::doctor {

void to_json(nlohmann::ordered_json& json, const HostFacts& host);
void to_json(nlohmann::ordered_json& json, const PathFacts& path);
void from_json(const nlohmann::ordered_json& json, HostFacts& host);
void from_json(const nlohmann::ordered_json& json, PathFacts& path);

std::string doctor_document(const Examination& examination, const std::vector<Finding>& findings);

}  // namespace ringrun::detail::doctor
