// Numbers and names as people type and read them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ringrun::detail {

inline constexpr std::size_t kKiB = std::size_t{1} << 10;
inline constexpr std::size_t kMiB = std::size_t{1} << 20;
inline constexpr std::size_t kGiB = std::size_t{1} << 30;

// The parsers throw Fault::invalid_argument, naming `what` (such as "--sizes") and the text.
std::int64_t parse_integer(std::string_view text, std::string_view what, std::int64_t least,
                           std::int64_t most);
double parse_seconds(std::string_view text, std::string_view what);
// "512", "64K", "1.5MiB", "2g": K, M, G and T are powers of 1024.
std::uint64_t parse_bytes(std::string_view text, std::string_view what);
// "8,512K", where an item may also be a range of doublings, "1K:1M".
std::vector<std::uint64_t> parse_byte_list(std::string_view text, std::string_view what);

std::string format_bytes(std::uint64_t bytes);     // "8 B", "512 KiB", "1.5 MiB"
std::string format_ranks(std::vector<int> ranks);  // "rank 2", "ranks 0-1,3"

// Quotes a user's text for a message: control characters are escaped, and long text is cut.
std::string quote(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string to_hex(std::span<const std::byte> bytes);

// Reads a whole file. One that is longer than `limit_bytes` is refused unread.
std::string read_file(const std::string& path, std::size_t limit_bytes);

}  // namespace ringrun::detail
