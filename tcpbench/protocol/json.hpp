// JSON as this folder reads and writes it. Only source files include this.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace ringrun::detail::tcpbench {

using Json = nlohmann::ordered_json;

// Returns a value that is not an object unless the text is one object of a sane shape.
Json parse_object(std::string_view text);
// Empty if the key is missing or holds no string.
std::string text_at(const Json& object, const char* key);
// Strict JSON, whatever bytes the strings hold.
std::string to_text(const Json& value, int indent = -1);
// Whole seconds are written as an integer, as iperf3 and the readers of its output expect.
Json seconds_value(double seconds);

}  // namespace ringrun::detail::tcpbench
