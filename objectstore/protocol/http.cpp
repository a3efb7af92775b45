#include "objectstore/protocol/http.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <clocale>

#include "base/names.hpp"
#include "objectstore/protocol/s3_error.hpp"

namespace ringrun::detail::store {
namespace {

constexpr std::array kDateFormats{"%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%dT%H:%M:%S.000Z",
                                  "%Y%m%dT%H%M%SZ"};

// A program that links the client may set a locale with other names for the months.
locale_t plain_locale() {
  static const locale_t locale = ::newlocale(LC_ALL_MASK, "C", nullptr);
  return locale;
}

std::optional<std::time_t> parse_date(std::string_view text, DateStyle style) {
  std::tm fields{};
  const std::string terminated(text);
  const char* format = kDateFormats[static_cast<std::size_t>(style)];
  if (::strptime_l(terminated.c_str(), format, &fields, plain_locale()) == nullptr) return {};
  const std::time_t time = ::timegm(&fields);
  if (format_date(time, style) != text) return {};
  return time;
}

std::string encode_except(std::string_view text, std::string_view kept) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string result;
  for (const char c : text) {
    if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
        kept.find(c) != std::string_view::npos) {
      result += c;
    } else {
      const auto code = static_cast<unsigned char>(c);
      result += {'%', kDigits[code >> 4], kDigits[code & 15]};
    }
  }
  return result;
}

// A position of more than 64 bits is still well formed, and past the end of any object.
std::optional<std::uint64_t> parse_position(std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789") != std::string_view::npos) return {};
  return parse_unsigned(text).value_or(UINT64_MAX);
}

}  // namespace

bool is_among(std::string_view word, std::string_view words) {
  const std::vector<std::string_view> all = split(words, ' ');
  return !word.empty() && std::find(all.begin(), all.end(), word) != all.end();
}

std::optional<std::string_view> find_field(const Headers& fields, std::string_view name) {
  const auto found = fields.find(name);
  if (found == fields.end()) return {};
  return found->second;
}

std::string_view field_or_empty(const Headers& fields, std::string_view name) {
  return find_field(fields, name).value_or("");
}

void add_header(Headers& headers, std::string_view name, std::string_view value) {
  const auto [place, is_new] = headers.try_emplace(lower_case(name));
  if (!is_new) place->second += ',';
  place->second += trim(value);
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return {};
  return value;
}

std::string encode_component(std::string_view text) { return encode_except(text, "-._~"); }
std::string encode_path(std::string_view text) { return encode_except(text, "-._~/"); }

std::optional<std::string> percent_decode(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      result += text[at];
      continue;
    }
    const auto code = parse_unsigned(text.substr(at + 1, 2), 16);
    if (!code || at + 2 >= text.size()) return {};
    result += static_cast<char>(*code);
    at += 2;
  }
  return result;
}

std::optional<std::string> form_decode(std::string_view text) {
  std::string spaced(text);
  std::replace(spaced.begin(), spaced.end(), '+', ' ');
  return percent_decode(spaced);
}

std::size_t utf8_character_bytes(std::string_view text) {
  if (text.empty()) return 0;
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const std::size_t bytes = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead > 0xf4 || text.size() < bytes) return 0;
  std::uint32_t code = lead & (0x7fU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr std::array<std::uint32_t, 5> kLeastOfLength{0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < kLeastOfLength[bytes] || code > 0x10ffff || is_surrogate ? 0 : bytes;
}

bool is_utf8(std::string_view text) {
  while (const std::size_t bytes = utf8_character_bytes(text)) text.remove_prefix(bytes);
  return text.empty();
}

Target parse_target(std::string_view text) {
  const auto decoded = [text](std::optional<std::string> part) {
    if (!part || !text.starts_with('/')) {
      throw S3Error(kInvalidUri, quote(text) + " is not a percent-encoded path and query");
    }
    return std::move(*part);
  };
  Target target;
  const std::size_t mark = text.find('?');
  target.raw_path = text.substr(0, mark);
  target.path = decoded(percent_decode(target.raw_path));
  if (mark == std::string_view::npos) return target;
  for (const std::string_view pair : split(text.substr(mark + 1), '&')) {
    if (pair.empty()) continue;
    const std::string_view name = pair.substr(0, pair.find('='));
    const std::string_view value = pair.substr(std::min(name.size() + 1, pair.size()));
    if (!target.query.emplace(decoded(form_decode(name)), decoded(form_decode(value))).second) {
      throw S3Error(kInvalidArgument, "the query names {} twice", quote(name));
    }
  }
  return target;
}

std::optional<ByteRange> parse_range(std::string_view header, std::uint64_t object_bytes) {
  constexpr std::string_view kUnit = "bytes=";
  if (!header.starts_with(kUnit)) return {};
  const std::vector<std::string_view> ends = split(header.substr(kUnit.size()), '-');
  if (ends.size() != 2) return {};
  const auto first = parse_position(ends[0]);
  const auto last = parse_position(ends[1]);
  ByteRange range;
  if (ends[0].empty() && last) {
    range.bytes = std::min(*last, object_bytes);
    range.offset = object_bytes - range.bytes;
  } else if (first && (ends[1].empty() || (last && *last >= *first))) {
    range.offset = *first;
    if (*first < object_bytes) {
      range.bytes = std::min(last.value_or(UINT64_MAX), object_bytes - 1) - *first + 1;
    }
  } else {
    return {};
  }
  if (range.bytes == 0) {
    throw S3Error(kInvalidRange,
                  fmt::format("{} lies outside the object's {} bytes", quote(header), object_bytes),
                  {{"content-range", fmt::format("bytes */{}", object_bytes)}});
  }
  return range;
}

std::string format_date(std::time_t time, DateStyle style) {
  std::tm fields{};
  ::gmtime_r(&time, &fields);
  std::array<char, 64> text{};
  const char* format = kDateFormats[static_cast<std::size_t>(style)];
  return {text.data(), ::strftime_l(text.data(), text.size(), format, &fields, plain_locale())};
}

std::optional<std::time_t> parse_http_date(std::string_view text) {
  return parse_date(text, DateStyle::http);
}

std::optional<std::time_t> parse_amz_date(std::string_view text) {
  return parse_date(text, DateStyle::amz);
}

}  // namespace ringrun::detail::store
