// The pieces of HTTP that S3 gives a meaning of its own: targets, ranges and dates.
#pragma once

#include <cstdint>
#include <ctime>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace ringrun::detail::store {

// Headers have lower-case names; a repeated one has its values joined by commas.
using Headers = std::map<std::string, std::string, std::less<>>;
using Query = Headers;

// If a signed request has this header, its response carries the server's CPU time in it.
inline constexpr const char* kCpuTimeHeader = "x-ringrun-cpu-microseconds";

// A request with this header is path-style, whatever its Host. Its prefix forces it to be signed.
inline constexpr const char* kPathStyleHeader = "x-amz-ringrun-path-style";

// Marks the 503 of a server at its limit of connections. Any request can be repeated after it.
inline constexpr const char* kBusyHeader = "x-ringrun-busy";

// `words` has blanks between them.
bool is_among(std::string_view word, std::string_view words);

std::optional<std::string_view> find_field(const Headers& fields, std::string_view name);
std::string_view field_or_empty(const Headers& fields, std::string_view name);
void add_header(Headers& headers, std::string_view name, std::string_view value);

// Digits only: no sign, blank or prefix.
std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base = 10);

// Escapes all but letters, digits and "-._~". A path keeps its slashes too.
std::string encode_component(std::string_view text);
std::string encode_path(std::string_view text);
std::optional<std::string> percent_decode(std::string_view text);
// The same, where "+" stands for a space, as in a query.
std::optional<std::string> form_decode(std::string_view text);

// The length of the UTF-8 character that starts `text`, or 0 if there is none.
std::size_t utf8_character_bytes(std::string_view text);
bool is_utf8(std::string_view text);

struct Target {
  std::string raw_path;
  std::string path;  // decoded, and never normalised: "a/../b" is a key like any other
  Query query;
};
// Throws S3Error.
Target parse_target(std::string_view text);

struct ByteRange {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};
// Nothing for a header that HTTP lets a server ignore: bad syntax, or several ranges.
// Throws S3Error for a range that lies outside the object.
std::optional<ByteRange> parse_range(std::string_view header, std::uint64_t object_bytes);

enum class DateStyle {
  http,  // Thu, 01 Jan 2026 00:00:00 GMT
  xml,   // 2026-01-01T00:00:00.000Z
  amz,   // 20260101T000000Z
};
std::string format_date(std::time_t time, DateStyle style);
std::optional<std::time_t> parse_http_date(std::string_view text);
std::optional<std::time_t> parse_amz_date(std::string_view text);

}  // namespace ringrun::detail::store
