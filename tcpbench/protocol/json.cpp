#include "tcpbench/protocol/json.hpp"

#include <cmath>

#include "base/json.hpp"

namespace ringrun::detail::tcpbench {

Json parse_object(std::string_view text) { return parse_json_message<Json>(text); }

std::string text_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

std::string to_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json seconds_value(double seconds) {
  return seconds == std::floor(seconds) ? Json(static_cast<std::int64_t>(seconds)) : Json(seconds);
}

}  // namespace ringrun::detail::tcpbench
