// The one argument of every kernel: reductions that may run side by side, one for each blockIdx.y.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ringrun::detail {

struct DeviceBatch {
  // Together they keep it at 1 KiB, since a launch copies all of it.
  static constexpr std::size_t kJobs = 16;
  static constexpr std::size_t kOperands = 96;

  static constexpr unsigned kThreadsPerBlock = 512;
  static constexpr std::size_t kVectorBytes = 16;

  // As Reducer::reduce, except that operands are aligned to their elements.
  struct Job {
    std::uint64_t elements;
    std::uint16_t first_operand;  // its sources, and then its sinks
    std::uint16_t sources;
    std::uint16_t sinks;
    bool takes_vectors;  // all operands are aligned to kVectorBytes
  };

  Job jobs[kJobs];
  std::byte* operands[kOperands];
};

}  // namespace ringrun::detail
