// What the ranks of a benchmark give, and what they must get. It shares no code with the library's
// kernels: it computes on whole numbers, chosen so that every type holds each partial result
// exactly.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "collectives/call.hpp"

namespace ringrun::detail {

// Calls alternate between two phases, whose results differ.
struct Reference {
  DataType type;
  std::optional<ReduceOp> op;  // none if data only moves
  int ranks;
  int phase;

  // The reduction of what these ranks put in a block of `count` elements; for one rank, its input.
  // The bytes repeat to the end of the block.
  std::vector<std::byte> pattern(int first_rank, int end_rank, int block, std::size_t count) const;

 private:
  std::uint64_t input(int rank, int block, std::size_t index) const;
};

}  // namespace ringrun::detail
