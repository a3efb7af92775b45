// Measurements and users' text as people read them. Sizes are format_bytes, in base/text.hpp.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace ringrun::detail {

// A number that is not finite gives "-".
std::string format_fixed(double value, int decimals);
std::string format_significant(double value, int digits = 3);  // "0.0821", "12.0", "1279"
std::string format_microseconds(double microseconds);          // "82.1 ns", "1.28 ms"
std::string format_bits_per_second(double rate);               // "956 Mbit/s"
std::string format_bytes_per_second(double rate);              // "12.5 GB/s", where G is 10^9

// Valid UTF-8 that a terminal or an XML reader takes as plain text. The rest becomes U+FFFD.
std::string printable(std::string_view text);

// These two take valid UTF-8. A text that is cut ends in "...".
std::size_t count_characters(std::string_view text);
std::string shortened(std::string_view text, std::size_t most_characters);

}  // namespace ringrun::detail
