#include "tcpbench/protocol/json.hpp"

#include <fmt/format.h>

#include <cmath>
#include <vector>

namespace ringrun::detail::tcpbench {
namespace {

// An ordered object finds its keys by search and copies its members recursively, so a peer could
// otherwise cost quadratic time or the stack.
bool has_sane_shape(std::string_view text) {
  constexpr std::size_t kMostDepth = 16;
  constexpr int kMostKeys = 256;
  std::vector<int> keys_at_depth{0};
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (in_string) {
      if (letter == '\\') ++at;
      in_string = letter != '"';
    } else if (letter == '"') {
      in_string = true;
    } else if (letter == '{' || letter == '[') {
      keys_at_depth.push_back(0);
    } else if (letter == '}' || letter == ']') {
      keys_at_depth.pop_back();
    } else if (letter == ':' && ++keys_at_depth.back() > kMostKeys) {
      return false;
    }
    if (keys_at_depth.empty() || keys_at_depth.size() > kMostDepth) return false;
  }
  return true;
}

}  // namespace

Json parse_object(std::string_view text) {
  return has_sane_shape(text) ? Json::parse(text, nullptr, /*allow_exceptions=*/false) : Json();
}

std::string syntax_problem(std::string_view text) {
  try {
    if (!has_sane_shape(text)) return ": its brackets do not match, or go too deep";
    [[maybe_unused]] const Json parsed = Json::parse(text);
    return "";
  } catch (const Json::exception& error) {
    const std::string_view words = error.what();
    return fmt::format(": {}", words.substr(words.find(']') + 2, 200));
  }
}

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
