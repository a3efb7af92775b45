// Numbers on the control plane are big-endian.
#pragma once

#include <string>
#include <string_view>

namespace ringrun::detail::control {

template <typename Unsigned>
void append_number(std::string& bytes, Unsigned value) {
  for (std::size_t left = sizeof value; left > 0; --left) {
    bytes += static_cast<char>(value >> (8 * (left - 1)));
  }
}

// `bytes` must be long enough.
template <typename Unsigned>
Unsigned take_number(std::string_view& bytes) {
  Unsigned value = 0;
  for (const char byte : bytes.substr(0, sizeof value)) {
    value = static_cast<Unsigned>(value << 8 | static_cast<unsigned char>(byte));
  }
  bytes.remove_prefix(sizeof value);
  return value;
}

}  // namespace ringrun::detail::control
