#include "tcpbench/protocol/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

namespace ringrun::detail::tcpbench {
namespace {

[[noreturn]] void refuse_flag_value(std::string_view text, std::string_view what,
                                    std::string_view remedy) {
  throw Error(Fault::invalid_argument, fmt::format("{} cannot be {}", what, quote(text)), remedy);
}

struct Quantity {
  double value = 0;
  std::string_view unit;  // what follows the K, M, G or T
};

// A value above 0 and below 1 is refused: rounded to 0 it would mean no limit, or the default.
std::optional<Quantity> read_quantity(std::string_view text, double step, double most) {
  text = trim(text);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  std::string_view unit = trim(text.substr(end - text.data()));
  const std::size_t power = std::string_view("kmgt").find(lower_case(unit)[0]);
  if (power != std::string_view::npos) {
    value *= std::pow(step, static_cast<double>(power + 1));
    unit.remove_prefix(1);
  }
  if (error != std::errc{} || !(value == 0 || (value >= 1 && value <= most))) return std::nullopt;
  return Quantity{value, unit};
}

bool means_bits(std::string_view unit) {
  // "MB" and "MBps" are bytes to most people and bits to iperf3, so neither reading is safe.
  const std::string word = lower_case(unit);
  if (unit.starts_with('B') && !word.starts_with("bit")) return false;
  std::string_view rest = word;
  for (const std::string_view bits : {"bits", "bit", "b"}) {
    if (!rest.starts_with(bits)) continue;
    rest.remove_prefix(bits.size());
    break;
  }
  return rest.empty() || rest == "ps" || rest == "/s" || rest == "/sec";
}

std::optional<unsigned> read_c_integer(std::string_view text, unsigned most) {
  const std::string word = lower_case(trim(text));
  const int base = word.starts_with("0x") ? 16 : word.starts_with('0') ? 8 : 10;
  const char* last = word.data() + word.size();
  unsigned value = 0;
  const auto [end, error] = std::from_chars(word.data() + (base == 16 ? 2 : 0), last, value, base);
  if (error != std::errc{} || end != last || value > most) return std::nullopt;
  return value;
}

std::optional<unsigned> named_code_point(const std::string& name) {
  // The last three are RFC 791's bits, which iperf3 takes here too.
  constexpr std::array<std::pair<std::string_view, unsigned>, 6> kNames{
      {{"ef", 46}, {"va", 44}, {"le", 1}, {"lowdelay", 4}, {"throughput", 2}, {"reliability", 1}}};
  for (const auto& [known, code_point] : kNames) {
    if (name == known) return code_point;
  }
  for (unsigned precedence = 0; precedence <= 7; ++precedence) {
    if (name == fmt::format("cs{}", precedence)) return 8 * precedence;
  }
  for (unsigned precedence = 1; precedence <= 4; ++precedence) {
    for (unsigned drop = 1; drop <= 3; ++drop) {
      if (name == fmt::format("af{}", 10 * precedence + drop)) return 8 * precedence + 2 * drop;
    }
  }
  return std::nullopt;
}

}  // namespace

std::uint64_t parse_bit_rate(std::string_view text, std::string_view what) {
  const std::optional<Quantity> rate = read_quantity(text, 1000, 1e15);
  if (!rate || !means_bits(rate->unit)) {
    refuse_flag_value(text, what,
                      "give bits per second, such as 100M or 2.5Gbps, or 0 for no limit");
  }
  return static_cast<std::uint64_t>(std::llround(rate->value));
}

std::uint64_t parse_amount(std::string_view text, std::string_view what) {
  constexpr std::array<std::string_view, 5> kUnits{"", "b", "ib", "byte", "bytes"};
  const std::optional<Quantity> amount = read_quantity(text, 1024, 0x1p53);
  if (!amount || std::ranges::count(kUnits, lower_case(amount->unit)) == 0) {
    refuse_flag_value(text, what, "give a size such as 4096, 64K or 1.5M");
  }
  return static_cast<std::uint64_t>(amount->value);
}

std::uint8_t parse_type_of_service(std::string_view text, std::string_view what) {
  const std::optional<unsigned> value = read_c_integer(text, UINT8_MAX);
  if (!value) refuse_flag_value(text, what, "give 0 to 255, such as 104 or 0x68");
  return *value;
}

std::uint8_t parse_dscp(std::string_view text, std::string_view what) {
  constexpr int kEcnBits = 2;
  std::optional<unsigned> code_point = read_c_integer(text, UINT8_MAX >> kEcnBits);
  if (!code_point) code_point = named_code_point(lower_case(trim(text)));
  if (!code_point) refuse_flag_value(text, what, "give 0 to 63, or a name such as ef, cs5 or af41");
  return *code_point << kEcnBits;
}

std::string take_device(std::string& host) {
  const std::size_t mark = host.find('%');
  if (mark == std::string::npos || host.ends_with(']') || lower_case(host).starts_with("fe80:")) {
    return "";
  }
  std::string device = host.substr(mark + 1);
  host.erase(mark);
  return device;
}

}  // namespace ringrun::detail::tcpbench
