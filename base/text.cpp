#include "base/text.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace ringrun::detail {
namespace {

[[noreturn]] void refuse_value(std::string_view text, std::string_view what,
                               const std::string& wanted) {
  throw Error(Fault::invalid_argument, fmt::format("{} cannot be {}", what, quote(text)),
              "give " + wanted);
}

// Reads a leading number and leaves the rest in `text`.
template <typename Number>
bool take_number(std::string_view& text, Number& number) {
  text = trim(text);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text = trim(text.substr(end - text.data()));
  return error == std::errc{};
}

}  // namespace

std::int64_t parse_integer(std::string_view text, std::string_view what, std::int64_t least,
                           std::int64_t most) {
  std::string_view rest = text;
  std::int64_t value = 0;
  if (!take_number(rest, value) || !rest.empty() || value < least || value > most) {
    refuse_value(text, what, fmt::format("a whole number from {} to {}", least, most));
  }
  return value;
}

double parse_seconds(std::string_view text, std::string_view what) {
  constexpr double kMostSeconds = 1e9;
  std::string_view rest = text;
  double value = 0;
  if (!take_number(rest, value) || !(rest.empty() || rest == "s") ||
      !(value >= 0 && value <= kMostSeconds)) {
    refuse_value(text, what, "a number of seconds, such as 30 or 0.5");
  }
  return value;
}

std::uint64_t parse_bytes(std::string_view text, std::string_view what) {
  constexpr double kLargestExact = 0x1p53;
  std::string_view rest = text;
  double value = 0;
  const bool has_number = take_number(rest, value);
  std::string unit(rest);
  for (char& letter : unit) letter = static_cast<char>(std::toupper(letter & 0xff));
  if (const auto power = std::string_view("KMGT").find(unit[0]); power != std::string::npos) {
    value = std::ldexp(value, 10 * static_cast<int>(power + 1));
    unit.erase(0, unit.ends_with("IB") ? 2 : 1);
  }
  if (!has_number || !(unit.empty() || unit == "B") || !(value >= 0 && value <= kLargestExact) ||
      value != std::floor(value)) {
    refuse_value(text, what, "a size in whole bytes, such as 4096, 64K or 2M");
  }
  return static_cast<std::uint64_t>(value);
}

std::vector<std::uint64_t> parse_byte_list(std::string_view text, std::string_view what) {
  std::vector<std::uint64_t> sizes;
  for (const std::string_view item : split(text, ',')) {
    const auto colon = item.find(':');
    const std::uint64_t first = parse_bytes(item.substr(0, colon), what);
    if (colon == std::string_view::npos) {
      sizes.push_back(first);
      continue;
    }
    const std::uint64_t last = parse_bytes(item.substr(colon + 1), what);
    if (first == 0 || last < first) refuse_value(item, what, "a rising range, such as 1K:1M");
    for (std::uint64_t size = first; size <= last; size *= 2) sizes.push_back(size);
  }
  return sizes;
}

std::string format_bytes(std::uint64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return fmt::format("{:.4g} {}", value, kUnits.at(unit));
}

std::string format_ranks(std::vector<int> ranks) {
  std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  if (ranks.empty()) return "no rank";
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ",", ranks[first]);
    if (last > first) text += fmt::format("-{}", ranks[last]);
  }
  return text;
}

std::string quote(std::string_view text) {
  constexpr std::size_t kMostBytes = 200;
  std::string result = "'";
  for (const char letter : text.substr(0, kMostBytes)) {
    const auto code = static_cast<std::byte>(letter);
    if (code < std::byte{0x20} || code == std::byte{0x7f}) {
      result += "\\x" + to_hex({&code, 1});
    } else {
      result += letter;
    }
  }
  return result + (text.size() > kMostBytes ? "...'" : "'");
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string to_hex(std::span<const std::byte> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const std::byte value : bytes) {
    text += kDigits[std::to_integer<unsigned>(value) >> 4];
    text += kDigits[std::to_integer<unsigned>(value) & 15];
  }
  return text;
}

std::string read_file(const std::string& path, std::size_t limit_bytes) {
  const auto unreadable = [&path] {
    const std::string reason = std::system_category().message(errno);
    return Error(Fault::invalid_argument, fmt::format("cannot read {}: {}", quote(path), reason),
                 "check the path");
  };
  const auto check_size = [&](std::uint64_t bytes) {
    if (bytes <= limit_bytes) return;
    throw Error(
        Fault::invalid_argument,
        fmt::format("{} is larger than the limit of {}", quote(path), format_bytes(limit_bytes)),
        "check that it is the right file");
  };
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) throw unreadable();
  check_size(status.st_size);

  // Pipes and files in /proc state no size, so the limit is checked while reading too.
  const bool is_device =
      S_ISBLK(status.st_mode) || (S_ISCHR(status.st_mode) && ::isatty(file.get()) == 0);
  std::string text;
  text.reserve(status.st_size);
  std::array<char, 16 * kKiB> block;
  for (;;) {
    const ssize_t got = ::read(file.get(), block.data(), block.size());
    if (got == 0) return text;
    if (got < 0 && errno != EINTR) throw unreadable();
    if (got < 0) continue;
    // Such as /dev/zero: reading it up to the limit would take seconds, and as much memory.
    if (is_device) {
      throw Error(Fault::invalid_argument,
                  fmt::format("{} is a device, not a file within the limit of {}", quote(path),
                              format_bytes(limit_bytes)),
                  "check that it is the right path");
    }
    check_size(text.size() + got);
    text.append(block.data(), got);
  }
}

}  // namespace ringrun::detail
