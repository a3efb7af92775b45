// The files of Open MPI's --app and MPICH's -configfile: a program's options and command on each
// line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ringrun::detail {

inline constexpr std::size_t kMostAppFileBytes = std::size_t{16} << 20;

struct AppLine {
  std::size_t number = 0;
  std::vector<std::string> words;  // never empty
};

// Quotes, backslashes and # comments are read as a shell reads them, and nothing is expanded. A
// bare
// ':' separates programs as the end of a line does. `path` is for messages.
std::vector<AppLine> parse_app_file(std::string_view bytes, const std::string& path);

}  // namespace ringrun::detail
