// Where the bytes of a datatype are, whatever they mean. Neighbouring runs and evenly spaced blocks
// are merged, so two ways to describe the same bytes usually give the same few steps.
#pragma once

#include <mpi.h>

#include <memory>
#include <vector>

namespace ringrun::detail::mpi {

struct Sequence;

// `repeats` blocks of `bytes` of data each, `stride_bytes` apart.
struct Step {
  MPI_Count offset_bytes = 0;  // of the first byte that is packed
  MPI_Count bytes = 0;
  MPI_Count repeats = 1;
  MPI_Count stride_bytes = 0;
  const Sequence* body = nullptr;  // the inside of a block, or null if that is one run
  MPI_Count packed_before = 0;     // the bytes of the earlier steps of its sequence

  MPI_Count total_bytes() const { return bytes * repeats; }
  bool is_one_run() const { return body == nullptr && repeats == 1; }

  // Becomes `count` copies of itself, if one step can say that. Their size must fit in 63 bits.
  bool try_repeat(MPI_Count count, MPI_Count spacing_bytes) {
    MPI_Count span_bytes = 0;
    if (count == 1) return true;
    if (is_one_run() && spacing_bytes == bytes) {
      bytes *= count;
    } else if (repeats == 1) {
      repeats = count;
      stride_bytes = spacing_bytes;
    } else if (!__builtin_mul_overflow(repeats, stride_bytes, &span_bytes) &&
               span_bytes == spacing_bytes) {
      repeats *= count;
    } else {
      return false;
    }
    return true;
  }
};

// No step is empty, and the first is at offset 0. So every offset that a walk computes is that of a
// byte of data, and cannot overflow. There are at least two blocks, so every level makes headway.
struct Sequence {
  explicit Sequence(std::vector<Step> in_order);

  std::vector<Step> steps;
  MPI_Count bytes = 0;
  MPI_Count shortest_run_bytes = 0;  // these two are 0 unless every step is one run
  MPI_Count longest_run_bytes = 0;
  bool is_innermost = true;            // no step has a body
  std::vector<MPI_Count> run_offsets;  // the steps in less room, if they are runs of one length
};

// Of one element. Its steps also point into the layouts of the types that it was made from.
class Layout {
 public:
  const Step& whole() const { return whole_; }

  // Of `count` elements, which is positive.
  Step repeated(MPI_Count count, MPI_Count extent) const {
    Step step = whole_;
    if (step.try_repeat(count, extent)) return step;
    return {whole_.offset_bytes, whole_.total_bytes(), count, extent, whole_as_body_};
  }

  // These build it. Their caller has checked that sizes and bounds fit in 63 bits.
  Step repeat(Step step, MPI_Count count, MPI_Count spacing_bytes);
  Step concatenate(std::vector<Step> steps);
  // One block of these steps as they are.
  Step enclose(std::vector<Step> steps);
  void set_whole(const Step& step);

 private:
  Step whole_;
  const Sequence* whole_as_body_ = nullptr;  // if it has repeats, so that repeated() allocates none
  std::vector<std::unique_ptr<const Sequence>> sequences_;
};

}  // namespace ringrun::detail::mpi
