// The loops that move a datatype's bytes. Each is compiled for the usual sizes of a block, since a
// copy of known size is a load and a store, which is far less than a call of memcpy.
#pragma once

#include <algorithm>
#include <cstring>

#include "bindings/mpi/datatypes/datatype.hpp"

namespace ringrun::detail::mpi {

// Rows of evenly spaced blocks.
struct BlockGrid {
  std::byte* first;
  MPI_Count stride_bytes;
  MPI_Count row_stride_bytes = 0;
};

void copy_blocks(const BlockGrid& to, const BlockGrid& from, MPI_Count bytes, MPI_Count blocks,
                 MPI_Count rows = 1);

template <std::size_t kBytes>
struct ExactCopy {
  [[gnu::always_inline]] void operator()(std::byte* to, const std::byte* from) const {
    std::memcpy(to, from, kBytes);
  }
};

// For a block of `kBytes` to twice that. The two moves overlap.
template <std::size_t kBytes>
struct HeadAndTailCopy {
  std::size_t bytes;

  [[gnu::always_inline]] void operator()(std::byte* to, const std::byte* from) const {
    std::memcpy(to, from, kBytes);
    std::memcpy(to + bytes - kBytes, from + bytes - kBytes, kBytes);
  }
};

// For a block of `kBytes` to four times that. Where sizes vary, repeating a move costs less than
// a branch that cannot be predicted.
template <std::size_t kBytes>
struct BranchlessCopy {
  static constexpr bool suits(std::size_t least_bytes, std::size_t most_bytes) {
    return least_bytes >= kBytes && most_bytes <= 4 * kBytes;
  }

  std::size_t bytes;

  [[gnu::always_inline]] void operator()(std::byte* to, const std::byte* from) const {
    const std::size_t last = bytes - kBytes;
    const std::size_t second = std::min(kBytes, last);
    std::memcpy(to, from, kBytes);
    std::memcpy(to + second, from + second, kBytes);
    std::memcpy(to + last - second, from + last - second, kBytes);
    std::memcpy(to + last, from + last, kBytes);
  }
};

struct LongCopy {
  std::size_t bytes;

  [[gnu::always_inline]] void operator()(std::byte* to, const std::byte* from) const {
    std::memcpy(to, from, bytes);
  }
};

// Calls `loop` with the function that best copies a block of this size, which is positive.
template <typename Loop>
[[gnu::always_inline]] inline void with_block_copy(std::size_t bytes, Loop loop) {
  if (bytes == 8) return loop(ExactCopy<8>{});
  if (bytes == 4) return loop(ExactCopy<4>{});
  if (bytes == 16) return loop(ExactCopy<16>{});
  if (bytes > 128) return loop(LongCopy{bytes});
  if (bytes > 64) return loop(HeadAndTailCopy<64>{bytes});
  if (bytes > 32) return loop(HeadAndTailCopy<32>{bytes});
  if (bytes > 16) return loop(HeadAndTailCopy<16>{bytes});
  if (bytes > 8) return loop(HeadAndTailCopy<8>{bytes});
  if (bytes > 4) return loop(HeadAndTailCopy<4>{bytes});
  if (bytes > 1) return loop(HeadAndTailCopy<2>{bytes});
  loop(ExactCopy<1>{});
}

}  // namespace ringrun::detail::mpi
