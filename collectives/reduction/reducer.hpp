// Element-wise reductions. Buffers need no alignment.
//
// Integer sums and products wrap. An average never overflows, and that of integers is rounded
// towards zero. Logical operators give 0 or 1. In min and max a NaN wins and -0 is less than +0.
// Every NaN result is the positive quiet NaN, so the built-in operators commute bit for bit.
#pragma once

#include <cstddef>

#include "collectives/call.hpp"

namespace ringrun::detail {

// Replaces each element of `right` by (left op right).
using CombineFunction = void (*)(const void* left, void* right, std::size_t elements,
                                 void* context);

struct MeanKernels;

struct Reducer {
  // Writes ((sources[0] op sources[1]) op ...) to every sink, in one pass. There are two or more
  // sources and one or more sinks. A sink may be the same memory as any source, but overlaps none
  // in part. 16-bit floats accumulate in FP32 and are rounded once.
  void (*reduce)(const Reducer& self, const std::byte* const* sources, std::size_t source_count,
                 std::byte* const* sinks, std::size_t sink_count, std::size_t elements) = nullptr;
  // Only for an average. `reduce` then gives the mean of its sources, so it needs all ranks' data
  // at once. An algorithm that passes on partial results uses these kernels instead.
  const MeanKernels* mean = nullptr;
  // Only for sums and products of 16-bit floats: the same stages, with no division. They keep the
  // partial results in FP32, and so give the bits of one pass.
  const MeanKernels* widened = nullptr;

  std::size_t element_bytes = 1;
  bool commutative = true;
  bool is_exact = false;  // every order gives the same bits
  DataType type = DataType::custom;
  const char* name = "";  // the operator's, in storage that is never freed

  CombineFunction combine = nullptr;  // of a user's operator
  void* context = nullptr;
};

// An average in stages: elements become sums, ranks add those, and the total is divided.
struct MeanKernels {
  Reducer sum;  // of a type wider than the elements, except for FP32 and FP64
  void (*widen)(const std::byte* elements, std::byte* sums, std::size_t count) = nullptr;
  // Stops at the first sum that may have overflowed, and returns how many means it wrote.
  std::size_t (*divide)(const std::byte* sums, std::byte* means, std::size_t count,
                        int shares) = nullptr;

  // The rest are null if no sum can overflow.
  bool (*are_finite)(const std::byte* sums, std::size_t count) = nullptr;
  // Like `widen`, but leaves room for the sum of so many ranks.
  void (*scale_down)(const std::byte* elements, std::byte* sums, std::size_t count,
                     int ranks) = nullptr;
  // Takes each mean from `sums` if that is finite, and otherwise from `scaled_sums`.
  void (*divide_either)(const std::byte* sums, const std::byte* scaled_sums, std::byte* means,
                        std::size_t count, int shares, int ranks) = nullptr;

  bool may_overflow() const noexcept { return are_finite != nullptr; }
};

// A table look-up. Throws Fault::invalid_argument if the operator does not fit the type.
const Reducer& builtin_reducer(DataType type, ReduceOp op);

// `combine` is given elements that are aligned as malloc would align them.
Reducer custom_reducer(CombineFunction combine, void* context, std::size_t element_bytes,
                       bool commutative, const char* name);

}  // namespace ringrun::detail
