#include "base/text_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"

namespace ringrun::detail {

std::string to_plain_text(std::string_view bytes, const std::string& file) {
  if (bytes.find('\0') != std::string_view::npos) {
    throw Error(Fault::invalid_argument, file + ": the file is UTF-16 or is not text",
                "save it as UTF-8");
  }
  constexpr std::string_view kByteOrderMark =
      "\xef\xbb\xbf";  // `cat` leaves them inside a file too
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    if (bytes.starts_with(kByteOrderMark)) {
      bytes.remove_prefix(kByteOrderMark.size());
      continue;
    }
    text += bytes.front() == '\r' ? '\n' : bytes.front();
    bytes.remove_prefix(bytes.starts_with("\r\n") ? 2 : 1);
  }
  return text;
}

void blank_comments(std::string& text, const std::string& file,
                    std::size_t (*verbatim_bytes)(char, std::string_view)) {
  bool in_quotes = false;
  char previous = '\n';
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view ahead = std::string_view(text).substr(at);
    std::size_t comment_bytes = 0;
    if (in_quotes) {
      in_quotes = ahead.front() != '"' && ahead.front() != '\n';
      if (ahead.front() == '\\') ++at;
    } else if (ahead.front() == '"') {
      in_quotes = true;
    } else if (const std::size_t kept =
                   verbatim_bytes != nullptr ? verbatim_bytes(previous, ahead) : 0) {
      at += kept - 1;
    } else if (ahead.starts_with('#') || ahead.starts_with("//")) {
      comment_bytes = std::min(ahead.find('\n'), ahead.size());
    } else if (ahead.starts_with("/*")) {
      const std::size_t end = ahead.find("*/", 2);
      if (end == std::string_view::npos) {
        throw Error(Fault::invalid_argument,
                    place_in(text, at, file) + ": a comment is never closed", "end it with */");
      }
      comment_bytes = end + 2;
    }
    if (comment_bytes == 0 && ahead.front() != ' ' && ahead.front() != '\t')
      previous = ahead.front();
    char* const comment = text.data() + std::min(at, text.size());
    std::replace_if(
        comment, comment + comment_bytes, [](char letter) { return letter != '\n'; }, ' ');
  }
}

std::string place_in(std::string_view text, std::size_t offset_bytes, const std::string& file) {
  return fmt::format("{}:{}", file, 1 + std::ranges::count(text.substr(0, offset_bytes), '\n'));
}

}  // namespace ringrun::detail
