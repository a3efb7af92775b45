#include "runtime/control/wire/framing.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "runtime/control/wire/byte_order.hpp"

namespace ringrun::detail::control {
namespace {

void check_length(std::size_t bytes, std::size_t limit_bytes) {
  if (bytes <= limit_bytes) return;
  throw Error(Fault::invalid_argument,
              fmt::format("a control message of {} is past the limit of {}", format_bytes(bytes),
                          format_bytes(limit_bytes)));
}

// Runs before the parser, so that no deep value is ever built.
void check_depth(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const char letter = text[index];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (letter == '\\') ++index;
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if ((letter == '[' || letter == '{') && ++depth > kMaxJsonDepth) {
      throw Error(
          Fault::invalid_argument,
          fmt::format("a control message is nested deeper than the limit of {}", kMaxJsonDepth));
    }
  }
}

}  // namespace

std::string encode_message(const nlohmann::json& message, std::string_view bytes) {
  const std::string text = message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  check_length(text.size(), kMaxJsonBytes);
  check_length(bytes.size(), kMaxRawBytes);
  std::string encoded;
  encoded.reserve(2 * sizeof(std::uint32_t) + text.size() + bytes.size());
  append_number(encoded, static_cast<std::uint32_t>(text.size()));
  append_number(encoded, static_cast<std::uint32_t>(bytes.size()));
  encoded.append(text).append(bytes);
  return encoded;
}

bool decode_message(std::string_view& input, nlohmann::json& message, std::string_view& bytes) {
  if (input.size() < 2 * sizeof(std::uint32_t)) return false;
  std::string_view rest = input;
  const std::size_t json_bytes = take_unsigned<std::uint32_t>(rest);
  const std::size_t raw_bytes = take_unsigned<std::uint32_t>(rest);
  check_length(json_bytes, kMaxJsonBytes);
  check_length(raw_bytes, kMaxRawBytes);
  if (rest.size() < json_bytes + raw_bytes) return false;

  const std::string_view text = rest.substr(0, json_bytes);
  check_depth(text);
  message = nlohmann::json::parse(text, nullptr, false);
  if (!message.is_object()) {
    throw Error(Fault::invalid_argument, "a control message is not a JSON object");
  }
  bytes = rest.substr(json_bytes, raw_bytes);
  input = rest.substr(json_bytes + raw_bytes);
  return true;
}

}  // namespace ringrun::detail::control
