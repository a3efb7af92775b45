// Doctor's JSON: the messages from workers to the launcher, and the document of --json.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "launcher/modes/doctor/findings.hpp"
#include "launcher/modes/doctor/uplinks.hpp"

namespace ringrun::detail::doctor {

void to_json(nlohmann::ordered_json& json, const HostFacts& host);
void to_json(nlohmann::ordered_json& json, const PathFacts& path);
void to_json(nlohmann::ordered_json& json, const Uplink& uplink);
void to_json(nlohmann::ordered_json& json, const Flow& flow);
void to_json(nlohmann::ordered_json& json, const LoadPlan& plan);
void from_json(const nlohmann::ordered_json& json, HostFacts& host);
void from_json(const nlohmann::ordered_json& json, PathFacts& path);
void from_json(const nlohmann::ordered_json& json, Uplink& uplink);
void from_json(const nlohmann::ordered_json& json, Flow& flow);
void from_json(const nlohmann::ordered_json& json, LoadPlan& plan);

std::string doctor_document(const Examination& examination, const std::vector<Finding>& findings);

}  // namespace ringrun::detail::doctor
