// Makes a datatype from blocks of others: its bounds, its signature and its layout.
#pragma once

#include "bindings/mpi/datatypes/datatype.hpp"

namespace ringrun::detail::mpi {

// `repeats` blocks, `stride_bytes` apart, each of `length` consecutive elements.
struct ElementBlocks {
  MPI_Count offset_bytes = 0;
  MPI_Count length = 1;
  MPI_Count repeats = 1;
  MPI_Count stride_bytes = 0;
};

class TypeBuilder {
 public:
  TypeBuilder& add(Datatype& element, const ElementBlocks& blocks = {});
  Ref<Datatype> finish();

 private:
  // The bytes [low, high), or none.
  struct Interval {
    MPI_Count low = 0;
    MPI_Count high = 0;
    bool is_empty = true;

    void cover(MPI_Count first, MPI_Count end);
  };

  void add_bounds(const Datatype& element, const ElementBlocks& blocks);
  void add_member(Datatype& element, MPI_Count count);
  void finish_bounds();
  void finish_signature();

  Ref<Datatype> type_ = Ref<Datatype>::create();
  std::vector<Step> steps_;
  Interval data_;
  Interval entries_;        // the elements' bounds
  Interval lower_markers_;  // those of the elements that have such a marker
  Interval upper_markers_;
};

// Also sets `contiguous` and `dense`, so the size and the extent must be known.
void set_layout(Datatype& type, const Step& whole);
// Rounds the extent up as a C compiler pads a struct.
void pad_to_alignment(Datatype& type);
void set_bounds(Datatype& type, MPI_Count lower_bound, MPI_Count extent);

// Laid out as a C struct of the two.
Ref<Datatype> make_pair_type(Datatype& value, Datatype& index);

}  // namespace ringrun::detail::mpi
