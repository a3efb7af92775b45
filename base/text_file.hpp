// Files that people type: hostfiles, topologies, tuning tables and baselines.
// Both functions throw Fault::invalid_argument, and name `file`.
#pragma once

#include <string>
#include <string_view>

namespace ringrun::detail {

// The one place where a file's bytes become text. They are taken as UTF-8 and not validated, since
// a comment in another encoding does no harm. The result has no byte-order mark and only LF.
std::string to_plain_text(std::string_view bytes, const std::string& file);

// Turns #, // and /* */ comments outside quotes into spaces, so that lines keep their numbers.
// `verbatim_bytes`, if given, says how much of the text ahead holds no comment. It also gets the
// last character that was neither blank nor in a comment.
void blank_comments(std::string& text, const std::string& file,
                    std::size_t (*verbatim_bytes)(char previous, std::string_view ahead) = nullptr);

// "FILE:LINE", for the line at this offset.
std::string place_in(std::string_view text, std::size_t offset_bytes, const std::string& file);

}  // namespace ringrun::detail
