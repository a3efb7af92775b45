#include "collectives/reduction/reducer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>

#include "base/error.hpp"
#include "collectives/reduction/kernels.hpp"

namespace ringrun::detail {
namespace {

using ReducerTable = std::array<std::array<Reducer, kReduceOpNames.size()>, kDataTypeNames.size()>;

[[gnu::noinline]] ReducerTable make_reducer_table() {
  const InstructionSet best = runnable_instruction_sets().front();
  ReducerTable table;
  for (std::size_t type = 0; type < kDataTypeNames.size(); ++type) {
    for (std::size_t op = 0; op < kReduceOpNames.size(); ++op) {
      const Kernels kernels = best.kernels(DataType(type), ReduceOp(op));
      table[type][op] = {.reduce = kernels.reduce,
                         .mean = kernels.mean,
                         .widened = kernels.widened,
                         .element_bytes = bytes_of(DataType(type)),
                         .is_exact = DataType(type) <= DataType::u64 ||
                                     ReduceOp(op) == ReduceOp::min || ReduceOp(op) == ReduceOp::max,
                         .type = DataType(type),
                         .name = kReduceOpNames[op].data()};
    }
  }
  return table;
}

[[noreturn, gnu::noinline]] void refuse_reduction(DataType type, ReduceOp op) {
  if (std::size_t(type) >= kDataTypeNames.size()) {
    throw Error(Fault::invalid_argument, fmt::format("there is no type {}", int(type)),
                "pass one of the ringrun_type constants");
  }
  if (std::size_t(op) >= kReduceOpNames.size()) {
    throw Error(Fault::invalid_argument, fmt::format("there is no operator {}", int(op)),
                "pass one of the ringrun_op constants");
  }
  throw Error(Fault::invalid_argument,
              fmt::format("the operator {} does not fit the type {}", name_of(op), name_of(type)),
              type == DataType::custom ? "make an operator for it with ringrun_op_create"
                                       : "bitwise and logical operators take integers only");
}

// Two batches and the source being read stay in the first-level cache.
constexpr std::size_t kCustomBatchBytes = 8192;

// A user's function overwrites its right operand and expects alignment, so it works on copies.
void reduce_custom(const Reducer& self, const std::byte* const* sources, std::size_t source_count,
                   std::byte* const* sinks, std::size_t sink_count, std::size_t elements) {
  alignas(std::max_align_t) std::byte on_stack[2][kCustomBatchBytes];
  std::unique_ptr<std::byte[]> on_heap[2];
  std::byte* right = on_stack[0];
  std::byte* spare = on_stack[1];
  if (self.element_bytes > kCustomBatchBytes) {
    for (auto& batch : on_heap) batch = std::make_unique<std::byte[]>(self.element_bytes);
    right = on_heap[0].get();
    spare = on_heap[1].get();
  }

  const std::size_t batch_elements =
      std::max<std::size_t>(1, kCustomBatchBytes / self.element_bytes);
  for (std::size_t first = 0; first < elements; first += batch_elements) {
    const std::size_t count = std::min(batch_elements, elements - first);
    const std::size_t offset = first * self.element_bytes;
    const std::size_t bytes = count * self.element_bytes;

    const void* left = sources[0] + offset;
    if (reinterpret_cast<std::uintptr_t>(left) % alignof(std::max_align_t) != 0) {
      left = std::memcpy(spare, left, bytes);
    }
    for (std::size_t source = 1; source < source_count; ++source) {
      std::memcpy(right, sources[source] + offset, bytes);
      self.combine(left, right, count, self.context);
      left = right;
      std::swap(right, spare);
    }
    for (std::size_t sink = 0; sink < sink_count; ++sink) {
      std::memcpy(sinks[sink] + offset, left, bytes);
    }
  }
}

}  // namespace

const Reducer& builtin_reducer(DataType type, ReduceOp op) {
  static const ReducerTable table = make_reducer_table();
  if (std::size_t(type) < kDataTypeNames.size() && std::size_t(op) < kReduceOpNames.size()) {
    const Reducer& reducer = table[std::size_t(type)][std::size_t(op)];
    if (reducer.reduce != nullptr) return reducer;
  }
  refuse_reduction(type, op);
}

Reducer custom_reducer(CombineFunction combine, void* context, std::size_t element_bytes,
                       bool commutative, const char* name) {
  if (combine == nullptr || element_bytes == 0) {
    throw Error(Fault::invalid_argument,
                combine == nullptr ? "the operator's function is null"
                                   : "the operator's elements have 0 bytes",
                "pass a function and the size of one element");
  }
  return {.reduce = reduce_custom,
          .element_bytes = element_bytes,
          .commutative = commutative,
          .name = name,
          .combine = combine,
          .context = context};
}

}  // namespace ringrun::detail
