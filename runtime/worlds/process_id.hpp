// Numbers that mean the same in all worlds.
#pragma once

#include <compare>
#include <cstdint>

namespace ringrun::detail {

// Set in the contexts that a rank proposes once it deals with other worlds. The rest is random, so
// they are unique in all worlds. A world's own numbering stays below it.
inline constexpr std::uint64_t kDrawnContextBit = std::uint64_t{1} << 58;

// Names a process to all others, in any job.
struct ProcessId {
  std::uint64_t world = 0;  // random
  int rank = 0;

  friend auto operator<=>(const ProcessId&, const ProcessId&) = default;
};

}  // namespace ringrun::detail
