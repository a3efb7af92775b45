#include "bindings/mpi/io/coverage.hpp"

#include <algorithm>
#include <bit>

namespace ringrun::detail::mpi::io {
namespace {

constexpr std::size_t kCellsPerWord = 64;
constexpr std::uint64_t kAllCells = ~std::uint64_t{0};

}  // namespace

std::span<const Runs> Coverage::unite(std::span<const Runs> blocks, MPI_Count least_cell_bytes) {
  ByteRange hull{kPastAllOffsets, 0};
  std::uint64_t all_bits = 0;
  for (const Runs& runs : blocks) {
    hull = {std::min(hull.first, runs.offset_bytes), std::max(hull.end, hull_of(runs).end)};
    all_bits |= runs.offset_bytes | runs.bytes | (runs.repeats > 1 ? runs.stride_bytes : 0);
  }
  // The largest cell that no block starts or ends within.
  cell_shift_ = std::max(std::countr_zero(all_bits),
                         std::countr_zero(static_cast<std::uint64_t>(least_cell_bytes)));
  origin_bytes_ = hull.first >> cell_shift_ << cell_shift_;
  marks_.assign(((hull.end - 1 - origin_bytes_) >> cell_shift_) / kCellsPerWord + 1, 0);
  for (const Runs& runs : blocks) {
    if (runs.stride_bytes - runs.bytes < least_cell_bytes) {
      mark(hull_of(runs));
    } else {
      for (MPI_Count index = 0; index < runs.repeats; ++index) mark(block_of(runs, index));
    }
  }

  union_.clear();
  const auto offset_of = [&](std::size_t cell) {
    return std::clamp(origin_bytes_ + (MPI_Offset(cell) << cell_shift_), hull.first, hull.end);
  };
  for (std::size_t first = find(0, true); first < marks_.size() * kCellsPerWord;) {
    const std::size_t end = find(first, false);
    append({offset_of(first), offset_of(end)});
    first = find(end, true);
  }
  return union_;
}

void Coverage::mark(ByteRange range) {
  const auto first = static_cast<std::size_t>((range.first - origin_bytes_) >> cell_shift_);
  const auto last = static_cast<std::size_t>((range.end - 1 - origin_bytes_) >> cell_shift_);
  std::uint64_t cells = kAllCells << first % kCellsPerWord;
  for (std::size_t word = first / kCellsPerWord; word < last / kCellsPerWord; ++word) {
    marks_[word] |= std::exchange(cells, kAllCells);
  }
  marks_[last / kCellsPerWord] |= cells & kAllCells >> (kCellsPerWord - 1 - last % kCellsPerWord);
}

std::size_t Coverage::find(std::size_t cell, bool is_marked) const {
  std::uint64_t wanted = kAllCells << cell % kCellsPerWord;
  for (std::size_t word = cell / kCellsPerWord; word < marks_.size(); ++word) {
    const std::uint64_t found = (is_marked ? marks_[word] : ~marks_[word]) & wanted;
    if (found != 0) return word * kCellsPerWord + std::countr_zero(found);
    wanted = kAllCells;
  }
  return marks_.size() * kCellsPerWord;
}

void Coverage::append(ByteRange range) {
  if (!union_.empty() && union_.back().bytes == range.bytes()) {
    Runs& last = union_.back();
    if (last.repeats == 1) last.stride_bytes = range.first - last.offset_bytes;
    if (block_of(last, last.repeats).first == range.first) {
      ++last.repeats;
      return;
    }
  }
  union_.push_back({range.first, range.bytes(), 1, 0});
}

}  // namespace ringrun::detail::mpi::io
