// The reduction loops. Highway compiles this file once for each instruction set.
//
// Highway's own dispatch is not used, because it lives in libhwy, which spends milliseconds on
// calibrating a timer in every process that loads it.
#include "collectives/reduction/kernels.hpp"

#if defined(__x86_64__)
// Memory limits these loops, so AVX-512 would add code and no speed.
#define HWY_DISABLED_TARGETS (~(HWY_AVX2 | HWY_SSE4 | HWY_SCALAR))
#else
#define HWY_COMPILE_ONLY_STATIC
#endif
#define HWY_BROKEN_EMU128 1   // without vectors use HWY_SCALAR, which every release has
#define HWY_IS_DEBUG_BUILD 0  // its assertions call into libhwy

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "collectives/reduction/kernels.cpp"
#include <hwy/foreach_target.h>

#include "collectives/reduction/mean-inl.hpp"
#include "collectives/reduction/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ringrun::detail::reduction::HWY_NAMESPACE {
namespace {

template <typename Format>
using Tag = hn::ScalableTag<typename Format::Value>;

template <typename Format, typename Operator>
HWY_INLINE void reduce_vectors(const std::byte* const* sources, std::size_t source_count,
                               std::byte* const* sinks, std::size_t sink_count,
                               std::size_t elements) {
  constexpr Format kFormat;
  constexpr Operator kOperator;
  constexpr std::size_t kElementBytes = sizeof(typename Format::Stored);
  const Tag<Format> d;
  const std::size_t step = hn::Lanes(d) * kElementBytes;
  const std::size_t bytes = elements * kElementBytes;

  // Four vectors at a time share the walk over the sources and hide the operator's latency.
  std::size_t offset = 0;
  for (; offset + 4 * step <= bytes; offset += 4 * step) {
    const std::byte* from = sources[0] + offset;
    auto first = load(kFormat, d, from);
    auto second = load(kFormat, d, from + step);
    auto third = load(kFormat, d, from + 2 * step);
    auto fourth = load(kFormat, d, from + 3 * step);
    for (std::size_t source = 1; source < source_count; ++source) {
      from = sources[source] + offset;
      first = combine(kOperator, first, load(kFormat, d, from));
      second = combine(kOperator, second, load(kFormat, d, from + step));
      third = combine(kOperator, third, load(kFormat, d, from + 2 * step));
      fourth = combine(kOperator, fourth, load(kFormat, d, from + 3 * step));
    }
    make_nans_plain(d, first, second, third, fourth);
    for (std::size_t sink = 0; sink < sink_count; ++sink) {
      std::byte* const to = sinks[sink] + offset;
      store_bits(encode(kFormat, d, first), to);
      store_bits(encode(kFormat, d, second), to + step);
      store_bits(encode(kFormat, d, third), to + 2 * step);
      store_bits(encode(kFormat, d, fourth), to + 3 * step);
    }
  }
  for (; offset + step <= bytes; offset += step) {
    auto values = load(kFormat, d, sources[0] + offset);
    for (std::size_t source = 1; source < source_count; ++source) {
      values = combine(kOperator, values, load(kFormat, d, sources[source] + offset));
    }
    values = with_plain_nans(d, values);
    for (std::size_t sink = 0; sink < sink_count; ++sink) {
      store_bits(encode(kFormat, d, values), sinks[sink] + offset);
    }
  }
  reduce_elements<Format, Operator>(sources, source_count, sinks, sink_count,
                                    offset / kElementBytes, elements);
}

// Not inlined, so that a short reduction does not pay for saving this function's registers.
template <typename Format, typename Operator>
HWY_NOINLINE void reduce_long(const std::byte* const* sources, std::size_t source_count,
                              std::byte* const* sinks, std::size_t sink_count,
                              std::size_t elements) {
  if (source_count > 2 || sink_count > 2) {
    return reduce_vectors<Format, Operator>(sources, source_count, sinks, sink_count, elements);
  }
  // No store can alias local copies of the pointers, so they stay in registers.
  const std::byte* const two_sources[] = {sources[0], sources[1]};
  std::byte* const two_sinks[] = {sinks[0], sinks[sink_count - 1]};
  if (sink_count == 1) {
    return reduce_vectors<Format, Operator>(two_sources, 2, two_sinks, 1, elements);
  }
  reduce_vectors<Format, Operator>(two_sources, 2, two_sinks, 2, elements);
}

template <typename Format, typename Operator>
void reduce(const Reducer&, const std::byte* const* sources, std::size_t source_count,
            std::byte* const* sinks, std::size_t sink_count, std::size_t elements) {
  if constexpr (kVectorised<Format>) {
    if (elements >= hn::Lanes(Tag<Format>())) {
      return reduce_long<Format, Operator>(sources, source_count, sinks, sink_count, elements);
    }
  }
  reduce_elements<Format, Operator>(sources, source_count, sinks, sink_count, 0, elements);
}

// No vector has lanes this wide.
void add_128_bits(const Reducer&, const std::byte* const* sources, std::size_t source_count,
                  std::byte* const* sinks, std::size_t sink_count, std::size_t elements) {
  reduce_elements<Native<__uint128_t>, Sum>(sources, source_count, sinks, sink_count, 0, elements);
}

template <typename T>
constexpr decltype(Reducer::reduce) adder_of() {
  if constexpr (std::is_floating_point_v<T>) {
    return reduce<Native<T>, Sum>;
  } else if constexpr (sizeof(T) == sizeof(__uint128_t)) {
    return add_128_bits;
  } else {
    return reduce<Native<std::make_unsigned_t<T>>, Sum>;
  }
}

template <typename Format>
constexpr MeanKernels make_mean_kernels() {
  MeanKernels kernels{.sum = {.reduce = adder_of<SumOf<Format>>(),
                              .element_bytes = sizeof(SumOf<Format>),
                              .name = "sum"},
                      .widen = widen<Format>,
                      .divide = divide<Format>};
  if constexpr (kSumMayOverflow<Format>) {
    kernels.are_finite = are_finite<Format>;
    kernels.scale_down = scale_down<Format>;
    kernels.divide_either = divide_either<Format>;
  }
  return kernels;
}

template <typename Format>
constexpr MeanKernels kMeanKernels = make_mean_kernels<Format>();

template <typename Format, typename Operator>
constexpr MeanKernels kWidenedKernels{
    .sum = {.reduce = reduce<Native<float>, Operator>,
            .element_bytes = sizeof(float),
            .name = std::is_same_v<Operator, Sum> ? "sum" : "product"},
    .widen = widen<Format>,
    .divide = narrow<Format>};

template <typename Format, typename Operator>
Kernels rounding_kernels() {
  if constexpr (sizeof(typename Format::Stored) < sizeof(typename Format::Value)) {
    return {.reduce = reduce<Format, Operator>, .widened = &kWidenedKernels<Format, Operator>};
  } else {
    return {reduce<Format, Operator>};
  }
}

// `Wrapping` is the format for sums and products, in which an integer's sign makes no difference.
template <typename Format, typename Wrapping = Format>
Kernels arithmetic_kernels(ReduceOp op) {
  switch (op) {
    case ReduceOp::sum: return rounding_kernels<Wrapping, Sum>();
    case ReduceOp::product: return rounding_kernels<Wrapping, Product>();
    case ReduceOp::min: return {reduce<Format, Minimum>};
    case ReduceOp::max: return {reduce<Format, Maximum>};
    case ReduceOp::average: return {average<Format>, &kMeanKernels<Format>};
    default: return {};
  }
}

template <typename T>
Kernels integer_kernels(ReduceOp op) {
  using Bits = std::make_unsigned_t<T>;
  switch (op) {
    case ReduceOp::bit_and: return {reduce<Native<Bits>, BitAnd>};
    case ReduceOp::bit_or: return {reduce<Native<Bits>, BitOr>};
    case ReduceOp::bit_xor: return {reduce<Native<Bits>, BitXor>};
    case ReduceOp::logical_and: return {reduce<Boolean<Bits>, BitAnd>};
    case ReduceOp::logical_or: return {reduce<Boolean<Bits>, BitOr>};
    case ReduceOp::logical_xor: return {reduce<Boolean<Bits>, BitXor>};
    default: return arithmetic_kernels<Native<T>, Native<Bits>>(op);
  }
}

Kernels find_kernels(DataType type, ReduceOp op) {
  switch (type) {
    case DataType::i8: return integer_kernels<std::int8_t>(op);
    case DataType::u8: return integer_kernels<std::uint8_t>(op);
    case DataType::i16: return integer_kernels<std::int16_t>(op);
    case DataType::u16: return integer_kernels<std::uint16_t>(op);
    case DataType::i32: return integer_kernels<std::int32_t>(op);
    case DataType::u32: return integer_kernels<std::uint32_t>(op);
    case DataType::i64: return integer_kernels<std::int64_t>(op);
    case DataType::u64: return integer_kernels<std::uint64_t>(op);
    case DataType::f16: return arithmetic_kernels<Fp16>(op);
    case DataType::bf16: return arithmetic_kernels<Bf16>(op);
    case DataType::f32: return arithmetic_kernels<Native<float>>(op);
    case DataType::f64: return arithmetic_kernels<Native<double>>(op);
    default: return {};
  }
}

}  // namespace
}  // namespace ringrun::detail::reduction::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ringrun::detail {

std::vector<InstructionSet> runnable_instruction_sets() {
  std::vector<InstructionSet> sets;
#if defined(__x86_64__)
  // Every feature that Highway lets the compiler use for a target must be there.
  __builtin_cpu_init();
  const bool sse4 = __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("pclmul") &&
                    __builtin_cpu_supports("aes");
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  const bool f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
  [[maybe_unused]] const bool avx2 =
      sse4 && f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
#if HWY_TARGETS & HWY_AVX2
  if (avx2) sets.push_back({"AVX2", reduction::N_AVX2::find_kernels});
#endif
#if HWY_TARGETS & HWY_SSE4
  if (sse4) sets.push_back({"SSE4", reduction::N_SSE4::find_kernels});
#endif
#endif
  sets.push_back({"baseline", reduction::HWY_STATIC_DISPATCH(find_kernels)});
  return sets;
}

}  // namespace ringrun::detail

#endif
