#include "launcher/modes/common/report/format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/printable.hpp"

namespace ringrun::detail {
namespace {

// Each unit is a thousand of the one before it.
std::string format_in_units(double value, std::initializer_list<const char*> units) {
  if (!std::isfinite(value)) return "-";
  const auto* unit = units.begin();
  for (; std::fabs(value) >= 999.5 && unit + 1 != units.end(); ++unit) value /= 1000;
  return fmt::format("{} {}", format_significant(value), *unit);
}

bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

}  // namespace

std::string format_fixed(double value, int decimals) {
  return std::isfinite(value) ? fmt::format("{:.{}f}", value, decimals) : "-";
}

std::string format_significant(double value, int digits) {
  if (value == 0 || !std::isfinite(value)) return format_fixed(value, 0);
  // 9.996 has as many whole digits as the 10.0 that it is rounded to.
  const double rounded_up = std::fabs(value) / (1 - 0.5 * std::pow(10, -digits));
  const int whole_digits = static_cast<int>(std::floor(std::log10(rounded_up))) + 1;
  return format_fixed(value, std::clamp(digits - whole_digits, 0, 12));
}

std::string format_microseconds(double microseconds) {
  return format_in_units(microseconds * 1000, {"ns", "us", "ms", "s"});
}

std::string format_bits_per_second(double rate) {
  return format_in_units(rate, {"bit/s", "kbit/s", "Mbit/s", "Gbit/s", "Tbit/s"});
}

std::string format_bytes_per_second(double rate) {
  return format_in_units(rate, {"B/s", "kB/s", "MB/s", "GB/s", "TB/s"});
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_bytes(text);
    result += length == 0 ? std::string_view("\uFFFD") : text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::size_t count_characters(std::string_view text) {
  return text.size() - std::count_if(text.begin(), text.end(), continues_character);
}

std::string shortened(std::string_view text, std::size_t most_characters) {
  constexpr std::string_view kEllipsis = "...";
  if (count_characters(text) <= most_characters) return std::string(text);
  std::size_t end = 0;
  for (std::size_t kept = 0; kept + kEllipsis.size() < most_characters; ++kept) {
    for (++end; continues_character(text[end]);) ++end;
  }
  return std::string(text.substr(0, end)).append(kEllipsis.substr(0, most_characters));
}

}  // namespace ringrun::detail
