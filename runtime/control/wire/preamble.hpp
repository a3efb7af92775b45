// The first bytes that each end of any connection sends. Their layout never changes, so that any
// two releases can tell each other their versions.
//
//   "RINGRUN\n" (8) | version (2) | role (1) | flags (1) | index (4) | job (8) | nonce (16)
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/control/wire/channel.hpp"

namespace ringrun::detail::control {

inline constexpr std::string_view kPreambleMagic = "RINGRUN\n";
inline constexpr std::size_t kPreambleBytes = 40;
inline constexpr std::uint16_t kProtocolVersion = 2;

struct Preamble {
  std::uint16_t version = kProtocolVersion;
  Identity sender;   // a listener repeats the dialler's role
  bool tls = false;  // bit 0 of the flags
  std::uint64_t job = 0;
  std::array<std::byte, 16> nonce{};

  std::string encode() const;
  // Nothing while `bytes` are too few. Throws as soon as they cannot be a preamble.
  static std::optional<Preamble> decode(std::string_view bytes);
};

}  // namespace ringrun::detail::control
