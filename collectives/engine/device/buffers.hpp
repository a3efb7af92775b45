// The two buffers of a call, and the kind of memory that they are in.
#pragma once

#include <array>
#include <span>

#include "collectives/engine/operation.hpp"
#include "gpu/memory.hpp"

namespace ringrun::detail {

enum Side : std::uint8_t { kInputSide, kOutputSide };
inline constexpr std::array kSides{kInputSide, kOutputSide};

// A view of one rank's call.
class CallBuffers {
 public:
  CallBuffers(const Call& call, int rank, int ranks) : call_(call), rank_(rank), ranks_(ranks) {}

  // 0 where this rank has no such buffer.
  int blocks(Side side) const noexcept;
  std::span<std::byte> block(Side side, int index) const noexcept;

 private:
  const Call& call_;
  int rank_;
  int ranks_;
};

struct Residence {
  gpu::Allocation allocation;  // of the first block in device memory, if there is one
  bool is_elsewhere = false;   // some bytes lie outside that allocation
};

// By Side. A buffer behind the call's packer counts as host memory.
std::array<Residence, 2> locate_on_device(const Call& call, int rank, int ranks);

}  // namespace ringrun::detail
