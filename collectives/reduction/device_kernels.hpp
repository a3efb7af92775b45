// What one thread of a kernel does. nvcc compiles this for GPUs, and the tests' model of the driver
// for the host. The arithmetic is that of scalar.hpp and mean.hpp, so the bits are the CPU's.
#pragma once

#include "collectives/reduction/device_batch.hpp"
#include "collectives/reduction/mean.hpp"

#ifdef __CUDACC__
#define RINGRUN_UNROLL(times) _Pragma(#times)
#else
#define RINGRUN_UNROLL(times)
#endif

namespace ringrun::detail::reduction {

struct Mean {};

// So many elements, which one instruction loads or stores.
template <typename Stored, int kLanes>
struct alignas(sizeof(Stored) * kLanes) Vector {
  Stored lanes[kLanes];
};

// Reduces the vector with this index. It reads all sources before it writes a sink.
template <typename Format, typename Operator, int kLanes>
RINGRUN_ALSO_ON_GPU inline void reduce_vector(std::byte* const* operands, int sources, int sinks,
                                              std::size_t index) {
  constexpr bool kIsMean = std::is_same_v<Operator, Mean>;
  using Packed = Vector<typename Format::Stored, kLanes>;
  using Partial = std::conditional_t<kIsMean, SumOf<Format>, typename Format::Value>;

  Partial partials[kLanes];
  Packed packed = reinterpret_cast<const Packed*>(operands[0])[index];
  RINGRUN_UNROLL(unroll)
  for (int lane = 0; lane < kLanes; ++lane) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8_t is a number here
    partials[lane] = Format::decode(packed.lanes[lane]);
  }
  RINGRUN_UNROLL(unroll 1)
  for (int source = 1; source < sources; ++source) {
    packed = reinterpret_cast<const Packed*>(operands[source])[index];
    RINGRUN_UNROLL(unroll)
    for (int lane = 0; lane < kLanes; ++lane) {
      if constexpr (kIsMean) {
        partials[lane] += Format::decode(packed.lanes[lane]);
      } else {
        partials[lane] = Operator::apply(partials[lane], Format::decode(packed.lanes[lane]));
      }
    }
  }

  RINGRUN_UNROLL(unroll)
  for (int lane = 0; lane < kLanes; ++lane) {
    if constexpr (!kIsMean) {
      packed.lanes[lane] = Format::encode(partials[lane]);
    } else if constexpr (kSumMayOverflow<Format>) {
      packed.lanes[lane] = std::isfinite(partials[lane])
                               ? mean_of<Format>(partials[lane], sources)
                               : scaled_mean_at<Format>(operands, sources, index * kLanes + lane);
    } else {
      packed.lanes[lane] = mean_of<Format>(partials[lane], sources);
    }
  }
  RINGRUN_UNROLL(unroll 1)
  for (int sink = sources; sink < sources + sinks; ++sink)
    reinterpret_cast<Packed*>(operands[sink])[index] = packed;
}

template <typename Format, typename Operator>
RINGRUN_ALSO_ON_GPU inline void run_thread(const DeviceBatch& batch, unsigned job_index,
                                           std::size_t thread, std::size_t threads) {
  constexpr int kLanes = DeviceBatch::kVectorBytes / sizeof(typename Format::Stored);
  const DeviceBatch::Job& job = batch.jobs[job_index];
  std::byte* const* operands = batch.operands + job.first_operand;
  const std::size_t vectors = job.takes_vectors ? job.elements / kLanes : 0;
  RINGRUN_UNROLL(unroll 1)
  for (std::size_t index = thread; index < vectors; index += threads)
    reduce_vector<Format, Operator, kLanes>(operands, job.sources, job.sinks, index);
  RINGRUN_UNROLL(unroll 1)
  for (std::size_t index = vectors * kLanes + thread; index < job.elements; index += threads)
    reduce_vector<Format, Operator, 1>(operands, job.sources, job.sinks, index);
}

}  // namespace ringrun::detail::reduction

// X(type, op, Format, Operator) for each kernel, which is named ringrun_TYPE_OP. A signed integer
// takes the unsigned one's kernel where the bits are the same.
#define RINGRUN_ORDERING_KERNELS(X, type, Format) \
  X(type, min, Format, Minimum) X(type, max, Format, Maximum) X(type, average, Format, Mean)
#define RINGRUN_ARITHMETIC_KERNELS(X, type, Format) \
  X(type, sum, Format, Sum)                         \
  X(type, product, Format, Product) RINGRUN_ORDERING_KERNELS(X, type, Format)
#define RINGRUN_INTEGER_KERNELS(X, bits)                              \
  RINGRUN_ORDERING_KERNELS(X, i##bits, Native<std::int##bits##_t>)    \
  RINGRUN_ARITHMETIC_KERNELS(X, u##bits, Native<std::uint##bits##_t>) \
  X(u##bits, bit_and, Native<std::uint##bits##_t>, BitAnd)            \
  X(u##bits, bit_or, Native<std::uint##bits##_t>, BitOr)              \
  X(u##bits, bit_xor, Native<std::uint##bits##_t>, BitXor)            \
  X(u##bits, logical_and, Boolean<std::uint##bits##_t>, BitAnd)       \
  X(u##bits, logical_or, Boolean<std::uint##bits##_t>, BitOr)         \
  X(u##bits, logical_xor, Boolean<std::uint##bits##_t>, BitXor)
#define RINGRUN_DEVICE_KERNELS(X)                   \
  RINGRUN_INTEGER_KERNELS(X, 8)                     \
  RINGRUN_INTEGER_KERNELS(X, 16)                    \
  RINGRUN_INTEGER_KERNELS(X, 32)                    \
  RINGRUN_INTEGER_KERNELS(X, 64)                    \
  RINGRUN_ARITHMETIC_KERNELS(X, f16, Fp16)          \
  RINGRUN_ARITHMETIC_KERNELS(X, bf16, Bf16)         \
  RINGRUN_ARITHMETIC_KERNELS(X, f32, Native<float>) \
  RINGRUN_ARITHMETIC_KERNELS(X, f64, Native<double>)
