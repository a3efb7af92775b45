// Element-wise reductions. Buffers need no alignment.
//
// Integers wrap, and their average is rounded towards zero. Logical operators give 0 or 1. In min
// and max a NaN wins and -0 is less than +0. Every NaN result is the positive quiet NaN, so the
// built-in operators commute bit for bit.
#pragma once

#include <cstddef>

#include "collectives/call.hpp"

namespace ringrun::detail {

// Replaces each element of `right` by (left op right).
using CombineFunction = void (*)(const void* left, void* right, std::size_t elements,
                                 void* context);

struct Reducer {
  // Writes ((sources[0] op sources[1]) op ...) to every sink, in one pass. There are two or more
  // sources and one or more sinks. A sink may be the same memory as any source, but overlaps none
  // in part. 16-bit floats accumulate in FP32 and are rounded once.
  void (*fold)(const Reducer& self, const std::byte* const* sources, std::size_t source_count,
               std::byte* const* sinks, std::size_t sink_count, std::size_t elements) = nullptr;
  // Null, or what turns the fold of all ranks into the result: an average divides here.
  void (*finish)(std::byte* data, std::size_t elements, int ranks) = nullptr;

  std::size_t element_bytes = 1;
  bool commutative = true;
  DataType type = DataType::custom;
  const char* name = "";  // the operator's, in storage that is never freed

  CombineFunction combine = nullptr;  // of a user's operator
  void* context = nullptr;
};

// A table look-up. Throws Fault::invalid_argument if the operator does not fit the type.
const Reducer& builtin_reducer(DataType type, ReduceOp op);

// `combine` is given elements that are aligned as malloc would align them.
Reducer custom_reducer(CombineFunction combine, void* context, std::size_t element_bytes,
                       bool commutative, const char* name);

}  // namespace ringrun::detail
