// The formats and operators of scalar.hpp, a vector at a time.
// Highway includes this file once for each instruction set, hence the toggling guard.
#if defined(RINGRUN_REDUCTION_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef RINGRUN_REDUCTION_VECTOR_INL
#undef RINGRUN_REDUCTION_VECTOR_INL
#else
#define RINGRUN_REDUCTION_VECTOR_INL
#endif

#include <hwy/highway.h>

#include "collectives/reduction/scalar.hpp"

HWY_BEFORE_NAMESPACE();
namespace ringrun::detail::reduction::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr bool kHasVectors = HWY_TARGET != HWY_SCALAR;
// Where Highway emulates the conversion to FP16, it does not round to nearest.
constexpr bool kConvertsHalves = HWY_TARGET == HWY_AVX2 || HWY_ARCH_ARM_A64;

template <typename Format>
constexpr bool kVectorised = kHasVectors && (kConvertsHalves || !std::is_same_v<Format, Fp16>);

// Memory is accessed as bytes, because it need not be aligned even to an element.
template <typename D>
HWY_INLINE hn::Vec<D> load_bits(D d, const std::byte* from) {
  const hn::Repartition<std::uint8_t, D> bytes;
  return hn::BitCast(d, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(from)));
}

template <typename V>
HWY_INLINE void store_bits(V vector, std::byte* to) {
  const hn::Repartition<std::uint8_t, hn::DFromV<V>> bytes;
  hn::StoreU(hn::BitCast(bytes, vector), bytes, reinterpret_cast<std::uint8_t*>(to));
}

// Every value must pass through this before encode(), unless it is known not to be a NaN.
template <typename D>
HWY_INLINE hn::Vec<D> with_plain_nans(D d, hn::Vec<D> values) {
  using T = hn::TFromD<D>;
  if constexpr (std::is_floating_point_v<T>) {
    return hn::IfThenElse(hn::Eq(values, values), values,
                          hn::Set(d, std::numeric_limits<T>::quiet_NaN()));
  } else {
    return values;
  }
}

// The lanes in which neither vector has a NaN. Highway 1.0 has no name for the one instruction.
template <typename D>
HWY_INLINE hn::Mask<D> both_are_numbers(D, hn::Vec<D> left, hn::Vec<D> right) {
#if HWY_TARGET == HWY_AVX2
  if constexpr (std::is_same_v<hn::TFromD<D>, double>) {
    return {_mm256_cmp_pd(left.raw, right.raw, _CMP_ORD_Q)};
  } else {
    return {_mm256_cmp_ps(left.raw, right.raw, _CMP_ORD_Q)};
  }
#else
  return hn::And(hn::Eq(left, left), hn::Eq(right, right));
#endif
}

// NaNs are rare, so one test for four vectors costs less than fixing each.
template <typename D, typename V = hn::Vec<D>>
HWY_INLINE void make_nans_plain(D d, V& first, V& second, V& third, V& fourth) {
  if constexpr (std::is_floating_point_v<hn::TFromD<D>>) {
    const auto numbers =
        hn::And(both_are_numbers(d, first, second), both_are_numbers(d, third, fourth));
    if (HWY_LIKELY(hn::AllTrue(d, numbers))) return;
    first = with_plain_nans(d, first);
    second = with_plain_nans(d, second);
    third = with_plain_nans(d, third);
    fourth = with_plain_nans(d, fourth);
  }
}

template <typename T, typename D>
HWY_INLINE hn::Vec<D> load(Native<T>, D d, const std::byte* from) {
  return load_bits(d, from);
}

template <typename T, typename D>
HWY_INLINE auto encode(Native<T>, D, hn::Vec<D> values) {
  return values;
}

template <typename T, typename D>
HWY_INLINE hn::Vec<D> load(Boolean<T>, D d, const std::byte* from) {
  return hn::IfThenZeroElse(hn::Eq(load_bits(d, from), hn::Zero(d)), hn::Set(d, T{1}));
}

template <typename T, typename D>
HWY_INLINE auto encode(Boolean<T>, D, hn::Vec<D> values) {
  return values;
}

template <typename D>
HWY_INLINE hn::Vec<D> load(Bf16, D d, const std::byte* from) {
  const auto stored = load_bits(hn::Rebind<std::uint16_t, D>(), from);
  return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), stored)));
}

template <typename D>
HWY_INLINE auto encode(Bf16, D, hn::Vec<D> values) {
  const hn::RebindToUnsigned<D> words;
  const auto bits = hn::BitCast(words, values);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
  const auto rounded = hn::ShiftRight<16>(hn::Add(hn::Add(bits, odd), hn::Set(words, 0x7FFF)));
  return hn::DemoteTo(hn::Rebind<std::uint16_t, D>(),
                      hn::BitCast(hn::RebindToSigned<D>(), rounded));
}

template <typename D>
HWY_INLINE hn::Vec<D> load(Fp16, D d, const std::byte* from) {
  return hn::PromoteTo(d, load_bits(hn::Rebind<hwy::float16_t, D>(), from));
}

template <typename D>
HWY_INLINE auto encode(Fp16, D, hn::Vec<D> values) {
  return hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), values);
}

template <typename V>
HWY_INLINE V combine(Sum, V left, V right) {
  return hn::Add(left, right);
}

template <typename V>
HWY_INLINE V combine(Product, V left, V right) {
  if constexpr (sizeof(hn::TFromV<V>) == 1) {
    // There is no multiplication of bytes, so take the two of each 16-bit lane in turn.
    const hn::Repartition<std::uint16_t, hn::DFromV<V>> pairs;
    const auto low_byte = hn::Set(pairs, 0x00FF);
    const auto left_pairs = hn::BitCast(pairs, left);
    const auto right_pairs = hn::BitCast(pairs, right);
    const auto low = hn::And(low_byte, hn::Mul(left_pairs, right_pairs));
    const auto high = hn::Mul(hn::ShiftRight<8>(left_pairs), hn::AndNot(low_byte, right_pairs));
    return hn::BitCast(hn::DFromV<V>(), hn::Or(low, high));
  } else if constexpr (std::is_same_v<hn::TFromV<V>, std::uint64_t>) {
    // Highway 0.16 has no multiplication of 64-bit lanes, so build it from their 32-bit halves.
    const auto low_product = [](V a, V b) HWY_ATTR {
      const hn::Repartition<std::uint32_t, hn::DFromV<V>> halves;
      return hn::MulEven(hn::BitCast(halves, a), hn::BitCast(halves, b));
    };
    const V crossed = hn::Add(low_product(hn::ShiftRight<32>(left), right),
                              low_product(left, hn::ShiftRight<32>(right)));
    return hn::Add(low_product(left, right), hn::ShiftLeft<32>(crossed));
  } else {
    return hn::Mul(left, right);
  }
}

template <typename V>
HWY_INLINE V combine(Minimum, V left, V right) {
  if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
    // Where neither is less, this is the union of their bits: a NaN if either is one, and -0 for
    // zeros of both signs. Processors disagree on what their own minimum does in those cases.
    return hn::Or(hn::IfThenZeroElse(hn::Lt(right, left), left),
                  hn::IfThenZeroElse(hn::Lt(left, right), right));
  } else {
    return hn::Min(left, right);
  }
}

template <typename V>
HWY_INLINE V combine(Maximum, V left, V right) {
  if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
    return hn::Neg(combine(Minimum{}, hn::Neg(left), hn::Neg(right)));
  } else {
    return hn::Max(left, right);
  }
}

template <typename V>
HWY_INLINE V combine(BitAnd, V left, V right) {
  return hn::And(left, right);
}

template <typename V>
HWY_INLINE V combine(BitOr, V left, V right) {
  return hn::Or(left, right);
}

template <typename V>
HWY_INLINE V combine(BitXor, V left, V right) {
  return hn::Xor(left, right);
}

}  // namespace ringrun::detail::reduction::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
