#include "launcher/job_line/app_file.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text_file.hpp"

namespace ringrun::detail {
namespace {

bool ends_app_word(char letter) { return letter == ' ' || letter == '\t' || letter == '\n'; }

// Takes the word at `at`, and moves `at` past it.
std::string take_app_word(std::string_view text, std::size_t& at, const std::string& path) {
  const std::size_t start = at;
  std::string word;
  char open_quote = '\0';
  for (; at < text.size() && (open_quote != '\0' || !ends_app_word(text[at])); ++at) {
    const char letter = text[at];
    const char next = at + 1 < text.size() ? text[at + 1] : '\n';
    const bool escapes =
        letter == '\\' &&
        (open_quote == '\0' ||
         (open_quote == '"' && std::string_view("\"\\$`\n").find(next) != std::string_view::npos));
    if (escapes) {
      if (next != '\n') word += next;
      ++at;
    } else if (letter == open_quote) {
      open_quote = '\0';
    } else if (open_quote == '\0' && (letter == '"' || letter == '\'')) {
      open_quote = letter;
    } else if (letter == '\n') {
      break;
    } else {
      word += letter;
    }
  }
  if (open_quote != '\0') {
    throw Error(Fault::invalid_argument, place_in(text, start, path) + ": a quote is never closed",
                "close it on the same line");
  }
  at = std::min(at, text.size());
  return word;
}

}  // namespace

std::vector<AppLine> parse_app_file(std::string_view bytes, const std::string& path) {
  const std::string plain = to_plain_text(bytes, path);
  const std::string_view text = plain;
  std::vector<AppLine> lines;
  std::size_t number = 1;
  bool starts_program = true;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t start = at;
    if (text[at] == '#') {
      at = std::min(text.find('\n', at), text.size());
    } else if (text.substr(at).starts_with("\\\n")) {
      at += 2;
    } else if (ends_app_word(text[at])) {
      starts_program = text[at++] == '\n' || starts_program;
    } else if (std::string word = take_app_word(text, at, path); word == ":" && at == start + 1) {
      starts_program = true;
    } else {
      if (std::exchange(starts_program, false)) lines.push_back({number, {}});
      lines.back().words.push_back(std::move(word));
    }
    number += std::ranges::count(text.substr(start, at - start), '\n');
  }
  return lines;
}

}  // namespace ringrun::detail
