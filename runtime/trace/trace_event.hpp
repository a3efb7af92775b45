// One call of a rank, as its ring holds it and as its daemon sends it to the launcher.
#pragma once

#include <array>
#include <cstdint>

namespace ringrun::detail {

// As the program gave them. Those that a call does not have stay kAbsent.
struct TracedArguments {
  static constexpr std::int32_t kAbsent = INT32_MIN;

  std::int64_t count = kAbsent;
  std::int64_t bytes = kAbsent;
  std::int32_t peer = kAbsent;
  std::int32_t tag = kAbsent;
  std::int32_t root = kAbsent;
  std::int32_t source = kAbsent;  // of a call that both sends and receives
};

struct TraceEvent {
  enum class State : std::uint8_t { unfinished, finished };

  std::int64_t begin_ns = 0;
  std::int64_t end_ns = 0;
  TracedArguments arguments;
  std::int32_t thread = 0;
  std::uint32_t calls = 1;      // a run of polls is one event
  std::array<char, 39> name{};  // ends in NUL
  State state = State::unfinished;
};

// The clock of events, in the rank and in its daemon.
std::int64_t trace_clock_ns() noexcept;

}  // namespace ringrun::detail
