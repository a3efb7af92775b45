// The bytes of a control message: two 32-bit lengths, a JSON object, and raw bytes.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace ringrun::detail::control {

inline constexpr std::size_t kMaxJsonBytes = kMiB;
inline constexpr std::size_t kMaxRawBytes = 16 * kMiB;

// Throws if the message is past a limit.
std::string encode_message(const nlohmann::json& message, std::string_view bytes);

// Takes the first message off `input`, or returns false if it is not all there. `bytes` points
// into `input`. Throws if it is malformed, and as soon as its lengths are seen to be past a limit.
bool decode_message(std::string_view& input, nlohmann::json& message, std::string_view& bytes);

}  // namespace ringrun::detail::control
