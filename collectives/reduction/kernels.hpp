// The built-in reductions, compiled once for each instruction set.
#pragma once

#include <vector>

#include "collectives/reduction/reducer.hpp"

namespace ringrun::detail {

struct Kernels {
  decltype(Reducer::reduce) reduce = nullptr;  // null if the operator does not fit the type
  const MeanKernels* mean = nullptr;
  const MeanKernels* widened = nullptr;
};

struct InstructionSet {
  const char* name;
  Kernels (*kernels)(DataType type, ReduceOp op);
};

// Those that this processor runs, the best first. All give the same bits.
std::vector<InstructionSet> runnable_instruction_sets();

}  // namespace ringrun::detail
