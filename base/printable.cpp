#include "base/printable.hpp"

#include <array>
#include <bit>

namespace ringrun::detail {

std::size_t printable_bytes(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  const std::size_t bytes = std::countl_one(first);
  if (bytes == 0) return first >= 0x20 && first != 0x7F ? 1 : 0;
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return 0;
  char32_t code = first & (0x7F >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3F);
  }
  constexpr std::array<char32_t, 3> kLeastOfLength{0xA0, 0x800, 0x10000};
  const bool is_character =
      code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) && code != 0xFFFE && code != 0xFFFF;
  const bool reorders_text =
      (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return code >= kLeastOfLength.at(bytes - 2) && is_character && !reorders_text ? bytes : 0;
}

}  // namespace ringrun::detail
