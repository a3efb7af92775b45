// The part of a file that a rank sees. A *position* counts the visible bytes, and an *offset*
// counts all bytes of the file.
#pragma once

#include "bindings/mpi/io/byte_range.hpp"
#include "bindings/mpi/io/representation.hpp"

namespace ringrun::detail::mpi::io {

class View {
 public:
  // All bytes, as after opening.
  View();
  // Checks the types, in time that grows with their descriptions and not with their sizes.
  View(Datatype& etype, Datatype& filetype, const Representation& representation, bool is_writable);

  MPI_Offset displacement_bytes = 0;

  Datatype& etype() const { return *etype_; }
  Datatype& filetype() const { return *filetype_; }
  const Representation& representation() const { return *representation_; }
  MPI_Count etype_bytes() const { return etype_bytes_; }
  bool is_empty() const { return tile_->size == 0; }
  bool has_gaps() const { return !tile_->dense; }

  // Fails for a negative count.
  MPI_Count position_after(MPI_Offset etypes) const;
  // These two fail past kPastAllOffsets.
  MPI_Offset offset_at(MPI_Count position) const;
  ByteRange hull(MPI_Count position, MPI_Count bytes) const;
  // Whether each of these bytes lies after the one before.
  bool ascends(MPI_Count position, MPI_Count bytes) const;
  // Of the first etype that starts at or after the end of a file.
  MPI_Count end_position(MPI_Offset file_bytes) const;

 private:
  friend class ViewCursor;

  MPI_Offset tile_offset(MPI_Count position) const;

  Ref<Datatype> etype_;
  Ref<Datatype> filetype_;
  const Representation* representation_;
  Ref<Datatype> tile_;  // the filetype as it lies in the file
  MPI_Count etype_bytes_ = 1;
  bool tile_overlaps_itself_ = false;
};

// Walks over the offsets of a range of positions, which View::hull has accepted.
class ViewCursor {
 public:
  ViewCursor(const View& view, MPI_Count position, MPI_Count bytes);

  // Of the next byte, or kPastAllOffsets at the end.
  MPI_Offset offset() const {
    return pending_.repeats > 0 ? pending_.offset_bytes + taken_bytes_ : kPastAllOffsets;
  }
  // Takes up to `most_bytes` that lie before `end`. Both must allow for the next byte.
  Runs next(MPI_Offset end, MPI_Count most_bytes);

 private:
  void drop_blocks(MPI_Count blocks);

  std::optional<TypeCursor> tiles_;
  MPI_Offset origin_bytes_ = 0;
  MPI_Count unfetched_bytes_ = 0;
  Runs pending_{};
  MPI_Count taken_bytes_ = 0;  // of the first pending block
};

}  // namespace ringrun::detail::mpi::io
