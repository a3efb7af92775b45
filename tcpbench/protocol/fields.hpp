// JSON for plain structures. Each lists its members once, for both reading and writing:
//   template <typename Visit>
//   void visit_fields(Point& point, Visit&& visit) { visit("x", point.x); }
#pragma once

#include <type_traits>
#include <vector>

#include "tcpbench/protocol/json.hpp"

namespace ringrun::detail::tcpbench {

template <typename Value>
constexpr bool kIsPlainValue = std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>;

template <typename Value>
Json fields_to_json(Value value) {
  if constexpr (kIsPlainValue<Value>) {
    return value;
  } else if constexpr (requires { value.begin(); }) {
    Json items = Json::array();
    for (auto& item : value) items.push_back(fields_to_json(std::move(item)));
    return items;
  } else {
    Json object = Json::object();
    visit_fields(value, [&](const char* key, auto& field) { object[key] = fields_to_json(field); });
    return object;
  }
}

// A member whose key is missing keeps its value. Throws Json::exception for a wrong type.
template <typename Value>
void fields_from_json(const Json& json, Value& value) {
  if constexpr (kIsPlainValue<Value>) {
    json.get_to(value);
  } else if constexpr (requires { value.begin(); }) {
    for (const Json& item : json) fields_from_json(item, value.emplace_back());
  } else {
    visit_fields(value, [&json](const char* key, auto& field) {
      if (const auto found = json.find(key); found != json.end()) fields_from_json(*found, field);
    });
  }
}

}  // namespace ringrun::detail::tcpbench
