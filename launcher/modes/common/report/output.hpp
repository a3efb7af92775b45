// Where a mode's results go.
#pragma once

#include <cerrno>
#include <string>
#include <string_view>

namespace ringrun::detail {

// Writes to standard output at once, and throws if that fails.
void print_text(std::string_view text);

// Prints an nlohmann::json or ordered_json as one strict document: a number that is not finite
// becomes null, and bytes that are not UTF-8 become U+FFFD.
template <typename Json>
void print_json(const Json& document) {
  print_text(document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

// Throws Fault::invalid_argument: "cannot VERB PATH: REASON; check the path".
[[noreturn]] void refuse_path(const char* verb, const std::string& path, int error_number = errno);

// Throws Fault::invalid_argument unless the file could be written, and changes nothing. Call it
// before a long measurement. An empty path, as of a flag that was not given, passes.
void check_writable(const std::string& path);

void write_file(const std::string& path, std::string_view text);

}  // namespace ringrun::detail
