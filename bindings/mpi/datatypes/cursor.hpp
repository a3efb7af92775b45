// A resumable walk over the data of a datatype, for moving it piece by piece.
#pragma once

#include "bindings/mpi/datatypes/staging.hpp"

namespace ringrun::detail::mpi {

// `repeats` runs of `bytes` each, `stride_bytes` apart, the first at `offset_bytes` from the
// buffer's origin.
struct Runs {
  MPI_Count offset_bytes = 0;
  MPI_Count bytes = 0;
  MPI_Count repeats = 0;
  MPI_Count stride_bytes = 0;
};

// A position in `count` elements. It may be copied, and does not retain the type. It allocates only
// for a layout of more than seven nested loops.
class TypeCursor {
 public:
  TypeCursor(const Datatype& type, MPI_Count count);

  // In the packed form.
  MPI_Count position_bytes() const { return position_bytes_; }
  MPI_Count remaining_bytes() const { return root_.total_bytes() - position_bytes_; }
  // In time that does not grow with the distance. It stops at the end.
  void seek(MPI_Count packed_bytes);

  // Advances by bytes * repeats <= most_bytes. At the end, `bytes` is 0. Runs may touch each other.
  Runs next(MPI_Count most_bytes);
  // What next() would give.
  Runs peek(MPI_Count most_bytes) const;

  // These advance in host memory, and may stop within a number. They move no more than
  // remaining_bytes().
  void pack(const void* origin, std::byte* packed, std::size_t bytes);
  void unpack(const std::byte* packed, std::size_t bytes, void* origin);

 private:
  // One loop of the walk.
  struct Level {
    const Sequence* sequence;  // null for the root
    std::size_t index;         // of the current step
    MPI_Count block;           // of that step
    MPI_Count origin_bytes;    // of the sequence
  };

  const Step& step() const {
    return level_.sequence != nullptr ? level_.sequence->steps[level_.index] : root_;
  }
  MPI_Count block_offset_bytes() const {
    return level_.origin_bytes + step().offset_bytes + level_.block * step().stride_bytes;
  }
  void enter_block();
  void leave_sequence();
  void enter_innermost();
  void pass_blocks(MPI_Count blocks);

  template <typename Mover>
  void move(Mover mover, std::size_t bytes);
  template <typename Mover>
  bool move_sequences(Mover& mover, MPI_Count most_bytes);
  template <typename Mover>
  bool move_steps(Mover& mover, MPI_Count most_bytes);

  Step root_;
  MPI_Count position_bytes_ = 0;
  // Except at the end, this is at a run, of which `cut_bytes_` are done.
  Level level_{};
  MPI_Count cut_bytes_ = 0;
  // The levels around it, outermost first. Those beyond `depth_` are not initialized, to save time.
  std::size_t depth_ = 0;
  std::array<Level, 6> outer_levels_;
  std::vector<Level> more_levels_;
};

// copy_typed(), for buffers that are known to be host memory.
void copy_on_host(const Buffer& from, const Buffer& to);

}  // namespace ringrun::detail::mpi
