// Between a daemon and ringrun-unwinder, which are parts of one installation on one host.
//
// Its standard input is a file of samples. It prints an UnwoundStack for each with only the
// functions' names, and then each again with files and lines, which can take far longer to find.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/proc_files.hpp"
#include "base/text.hpp"
#include "runtime/control/rank/stack_note.hpp"

namespace ringrun::detail {

// The top of the stack follows it.
struct SampleHeader {
  std::int64_t rank = 0;
  std::int64_t thread = 0;
  std::int64_t memory_descriptor = 0;  // for the rest of the stack
  std::int64_t has_all_registers = 0;  // or only the stack pointer and the program counter
  std::int64_t has_crashed = 0;
  std::uint64_t stack_bytes = 0;
  control::Registers registers{};
};

inline void append_sample(std::string& file, const SampleHeader& header, std::string_view stack) {
  file.append(reinterpret_cast<const char*>(&header), sizeof header).append(stack);
}

enum class StackEnd : char { bottom = 'b', python = 'p', unknown = 'u' };

struct UnwoundStack {
  int rank = 0;
  StackEnd end = StackEnd::unknown;   // what lies beyond the last frame
  std::vector<std::string> frames{};  // the innermost first; none is empty
};

// "p3" for rank 3, then the frames, and then an empty text. Each is ended by a NUL.
inline std::string write_unwound_stack(const UnwoundStack& stack) {
  std::string text = static_cast<char>(stack.end) + std::to_string(stack.rank) + '\0';
  for (const std::string& frame : stack.frames) text.append(frame).push_back('\0');
  return text + '\0';
}

// Takes the first off `text`, if it is all there.
inline std::optional<UnwoundStack> take_unwound_stack(std::string& text) {
  const std::size_t end = text.find(std::string(2, '\0'), 1);
  if (end == std::string::npos) return std::nullopt;
  const std::vector<std::string_view> fields =
      split(std::string_view(text).substr(1, end - 1), '\0');
  UnwoundStack stack{static_cast<int>(leading_number(fields[0]).value_or(0)),
                     static_cast<StackEnd>(text[0]),
                     {fields.begin() + 1, fields.end()}};
  text.erase(0, end + 2);
  return stack;
}

}  // namespace ringrun::detail
