#include "runtime/control/wire/framing.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/json.hpp"
#include "runtime/control/wire/byte_order.hpp"

namespace ringrun::detail::control {
namespace {

void check_length(std::size_t bytes, std::size_t limit_bytes) {
  if (bytes <= limit_bytes) return;
  throw Error(Fault::invalid_argument,
              fmt::format("a control message of {} is past the limit of {}", format_bytes(bytes),
                          format_bytes(limit_bytes)));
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
  const std::size_t json_bytes = take_number<std::uint32_t>(rest);
  const std::size_t raw_bytes = take_number<std::uint32_t>(rest);
  check_length(json_bytes, kMaxJsonBytes);
  check_length(raw_bytes, kMaxRawBytes);
  if (rest.size() < json_bytes + raw_bytes) return false;

  message = parse_json_message<nlohmann::json>(rest.substr(0, json_bytes));
  if (!message.is_object()) {
    throw Error(
        Fault::invalid_argument,
        fmt::format(
            "a control message is not a JSON object, or is nested deeper than the limit of {}",
            kMostJsonDepth));
  }
  bytes = rest.substr(json_bytes, raw_bytes);
  input = rest.substr(json_bytes + raw_bytes);
  return true;
}

}  // namespace ringrun::detail::control
