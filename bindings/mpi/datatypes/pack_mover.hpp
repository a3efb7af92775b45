// Chooses the loop for each shape that a cursor comes to.
#pragma once

#include <algorithm>
#include <span>

#include "bindings/mpi/datatypes/block_copy.hpp"
#include "bindings/mpi/datatypes/cursor.hpp"

namespace ringrun::detail::mpi {

// Moves data between a buffer and the next bytes of its packed form.
template <bool kPacks>
class PackMover {
 public:
  PackMover(const void* origin, const std::byte* packed)
      : origin_(origin), packed_(const_cast<std::byte*>(packed)) {}

  void runs(const Runs& runs) {
    grid({displace(origin_, runs.offset_bytes), runs.stride_bytes}, {packed_, runs.bytes},
         runs.bytes, runs.repeats);
    packed_ += runs.bytes * runs.repeats;
  }

  // The steps [first, end) of a sequence. They have no bodies.
  void steps(MPI_Count offset_bytes, const Sequence& sequence, std::size_t first, std::size_t end) {
    const std::byte* base = displace(origin_, offset_bytes);
    const std::span taken = std::span(sequence.steps).subspan(first, end - first);
    const MPI_Count shortest = sequence.shortest_run_bytes;
    const MPI_Count longest = sequence.longest_run_bytes;
    if (!sequence.run_offsets.empty()) {
      equal_runs(base, std::span(sequence.run_offsets).subspan(first, end - first), shortest);
    } else if (BranchlessCopy<16>::suits(shortest, longest)) {
      short_runs<BranchlessCopy<16>>(base, taken);
    } else if (BranchlessCopy<8>::suits(shortest, longest)) {
      short_runs<BranchlessCopy<8>>(base, taken);
    } else if (BranchlessCopy<4>::suits(shortest, longest)) {
      short_runs<BranchlessCopy<4>>(base, taken);
    } else {
      any_steps(base, taken);
    }
    packed_ += taken.back().packed_before + taken.back().total_bytes() - taken[0].packed_before;
  }

  // `count` blocks of a step whose body is innermost.
  void sequences(MPI_Count offset_bytes, const Step& outer, MPI_Count count) {
    const Sequence& body = *outer.body;
    const MPI_Count spacing_bytes = std::clamp(outer.stride_bytes, -kTileBytes, kTileBytes);
    const MPI_Count tile_elements =
        body.steps.size() == 1
            ? count
            : std::min(count, kTileBytes / std::max(std::abs(spacing_bytes), body.bytes));
    if (body.steps.size() > 1 && tile_elements < kLeastTileElements) {
      for (MPI_Count done = 0; done < count; ++done) {
        steps(offset_bytes + done * outer.stride_bytes, body, 0, body.steps.size());
      }
      return;
    }
    for (MPI_Count done = 0; done < count; done += tile_elements) {
      tile(offset_bytes + done * outer.stride_bytes, outer, std::min(tile_elements, count - done));
    }
  }

 private:
  // An array of structs is moved field by field, in tiles that stay in the first cache.
  static constexpr MPI_Count kTileBytes = 8192;
  static constexpr MPI_Count kLeastTileElements = 8;

  // These three have `packed_` in a register, since the copies might alias the member.
  void equal_runs(const std::byte* base, std::span<const MPI_Count> offsets, MPI_Count bytes) {
    with_block_copy(bytes, [=, packed = packed_](auto copy) mutable {
      for (const MPI_Count offset : offsets) {
        block(copy, displace(base, offset), std::exchange(packed, packed + bytes));
      }
    });
  }

  template <typename Copy>
  void short_runs(const std::byte* base, std::span<const Step> runs) {
    std::byte* packed = packed_;
    for (const Step& run : runs) {
      const std::size_t bytes = run.bytes;
      block(Copy{bytes}, displace(base, run.offset_bytes), std::exchange(packed, packed + bytes));
    }
  }

  void any_steps(const std::byte* base, std::span<const Step> steps) {
    std::byte* packed = packed_;
    for (const Step& step : steps) {
      std::byte* data = displace(base, step.offset_bytes);
      if (step.repeats == 1) {
        with_block_copy(step.bytes, [=](auto copy) { block(copy, data, packed); });
      } else {
        grid({data, step.stride_bytes}, {packed, step.bytes}, step.bytes, step.repeats);
      }
      packed += step.total_bytes();
    }
  }

  void tile(MPI_Count offset_bytes, const Step& outer, MPI_Count count) {
    for (const Step& step : outer.body->steps) {
      std::byte* data = displace(origin_, offset_bytes + step.offset_bytes);
      std::byte* packed = packed_ + step.packed_before;
      if (step.repeats == 1) {
        grid({data, outer.stride_bytes}, {packed, outer.bytes}, step.bytes, count);
      } else {
        grid({data, step.stride_bytes, outer.stride_bytes}, {packed, step.bytes, outer.bytes},
             step.bytes, step.repeats, count);
      }
    }
    packed_ += count * outer.bytes;
  }

  static void grid(const BlockGrid& data, const BlockGrid& packed, MPI_Count bytes,
                   MPI_Count blocks, MPI_Count rows = 1) {
    copy_blocks(kPacks ? packed : data, kPacks ? data : packed, bytes, blocks, rows);
  }

  template <typename Copy>
  [[gnu::always_inline]] static void block(Copy copy, std::byte* data, std::byte* packed) {
    copy(kPacks ? packed : data, kPacks ? data : packed);
  }

  const void* origin_;
  std::byte* packed_;
};

}  // namespace ringrun::detail::mpi
