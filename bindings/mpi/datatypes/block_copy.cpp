#include "bindings/mpi/datatypes/block_copy.hpp"

#include <cstdint>

namespace ringrun::detail::mpi {
namespace {

// A place in a row. It is a number, since it ends up beyond the buffer.
class BlockWalk {
 public:
  BlockWalk(const BlockGrid& grid, MPI_Count row)
      : address_(number_of(grid.first) + row * grid.row_stride_bytes),
        stride_bytes_(grid.stride_bytes) {}

  [[gnu::always_inline]] std::byte* operator[](std::uintptr_t block) const {
    return reinterpret_cast<std::byte*>(address_ + block * stride_bytes_);
  }
  [[gnu::always_inline]] void skip(std::uintptr_t blocks) { address_ += blocks * stride_bytes_; }

 private:
  std::uintptr_t address_;
  std::uintptr_t stride_bytes_;
};

constexpr MPI_Count kGroupBlocks = 4;

template <typename Copy>
struct CopyEach {
  Copy copy;

  [[gnu::always_inline]] void operator()(const BlockWalk& to, const BlockWalk& from) const {
    copy(to[0], from[0]);
    copy(to[1], from[1]);
    copy(to[2], from[2]);
    copy(to[3], from[3]);
  }
};

using TwoWords = std::uint64_t __attribute__((vector_size(16)));
using FourHalfWords = std::uint32_t __attribute__((vector_size(16)));

template <typename Value>
[[gnu::always_inline]] inline Value load_block(const std::byte* from) {
  Value value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename Value>
[[gnu::always_inline]] inline void store_block(std::byte* to, Value value) {
  std::memcpy(to, &value, sizeof value);
}

// The packed side is often a line that another core holds. With fewer and wider accesses, the
// processor's queues reach over more such lines at once.
struct GatherWords {
  [[gnu::always_inline]] void operator()(const BlockWalk& to, const BlockWalk& from) const {
    using Word = std::uint64_t;
    store_block(to[0], TwoWords{load_block<Word>(from[0]), load_block<Word>(from[1])});
    store_block(to[2], TwoWords{load_block<Word>(from[2]), load_block<Word>(from[3])});
  }
};

struct GatherHalfWords {
  [[gnu::always_inline]] void operator()(const BlockWalk& to, const BlockWalk& from) const {
    using Half = std::uint32_t;
    store_block(to[0], FourHalfWords{load_block<Half>(from[0]), load_block<Half>(from[1]),
                                     load_block<Half>(from[2]), load_block<Half>(from[3])});
  }
};

struct ScatterWords {
  [[gnu::always_inline]] void operator()(const BlockWalk& to, const BlockWalk& from) const {
    const auto low = load_block<TwoWords>(from[0]);
    const auto high = load_block<TwoWords>(from[2]);
    store_block<std::uint64_t>(to[0], low[0]);
    store_block<std::uint64_t>(to[1], low[1]);
    store_block<std::uint64_t>(to[2], high[0]);
    store_block<std::uint64_t>(to[3], high[1]);
  }
};

// The grids are copies, which the stores cannot alias.
template <typename CopyGroup, typename Copy>
void copy_rows(BlockGrid to_grid, BlockGrid from_grid, MPI_Count blocks, MPI_Count rows,
               CopyGroup copy_group, Copy copy) {
  for (MPI_Count row = 0; row < rows; ++row) {
    BlockWalk to(to_grid, row);
    BlockWalk from(from_grid, row);
    MPI_Count left = blocks;
    for (; left >= kGroupBlocks; left -= kGroupBlocks) {
      copy_group(to, from);
      to.skip(kGroupBlocks);
      from.skip(kGroupBlocks);
    }
    for (; left > 0; --left) {
      copy(to[0], from[0]);
      to.skip(1);
      from.skip(1);
    }
  }
}

}  // namespace

void copy_blocks(const BlockGrid& to, const BlockGrid& from, MPI_Count bytes, MPI_Count blocks,
                 MPI_Count rows) {
  if (bytes == 8 && to.stride_bytes == 8) {
    copy_rows(to, from, blocks, rows, GatherWords{}, ExactCopy<8>{});
  } else if (bytes == 8 && from.stride_bytes == 8) {
    copy_rows(to, from, blocks, rows, ScatterWords{}, ExactCopy<8>{});
  } else if (bytes == 4 && to.stride_bytes == 4) {
    copy_rows(to, from, blocks, rows, GatherHalfWords{}, ExactCopy<4>{});
  } else {
    with_block_copy(bytes, [&](auto copy) {
      copy_rows(to, from, blocks, rows, CopyEach<decltype(copy)>{copy}, copy);
    });
  }
}

}  // namespace ringrun::detail::mpi
