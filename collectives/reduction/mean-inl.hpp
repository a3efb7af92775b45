// The averages of mean.hpp, a vector at a time. Integers have no vector division, so they stay
// scalar. Highway includes this file once for each instruction set, hence the toggling guard.
#if defined(RINGRUN_REDUCTION_MEAN_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef RINGRUN_REDUCTION_MEAN_INL
#undef RINGRUN_REDUCTION_MEAN_INL
#else
#define RINGRUN_REDUCTION_MEAN_INL
#endif

#include "collectives/reduction/mean.hpp"
#include "collectives/reduction/reducer.hpp"
#include "collectives/reduction/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ringrun::detail::reduction::HWY_NAMESPACE {

template <typename Format>
constexpr bool kAveragesVectors = kVectorised<Format>&& std::is_floating_point_v<SumOf<Format>>;

template <typename D>
HWY_INLINE hn::Mask<D> finite_lanes(D d, hn::Vec<D> values) {
  return hn::Le(hn::Abs(values), hn::Set(d, std::numeric_limits<hn::TFromD<D>>::max()));
}

template <typename Format>
void average(const Reducer&, const std::byte* const* sources, std::size_t source_count,
             std::byte* const* sinks, std::size_t sink_count, std::size_t elements) {
  std::size_t index = 0;
  if constexpr (kAveragesVectors<Format>) {
    constexpr Format kFormat;
    const hn::ScalableTag<SumOf<Format>> d;
    const auto shares = hn::Set(d, SumOf<Format>(source_count));
    const std::size_t group = 4 * hn::Lanes(d);
    const std::size_t step = hn::Lanes(d) * sizeof(typename Format::Stored);
    for (; index + group <= elements; index += group) {
      const std::size_t offset = index * sizeof(typename Format::Stored);
      const std::byte* from = sources[0] + offset;
      auto first = load(kFormat, d, from);
      auto second = load(kFormat, d, from + step);
      auto third = load(kFormat, d, from + 2 * step);
      auto fourth = load(kFormat, d, from + 3 * step);
      for (std::size_t source = 1; source < source_count; ++source) {
        from = sources[source] + offset;
        first = hn::Add(first, load(kFormat, d, from));
        second = hn::Add(second, load(kFormat, d, from + step));
        third = hn::Add(third, load(kFormat, d, from + 2 * step));
        fourth = hn::Add(fourth, load(kFormat, d, from + 3 * step));
      }
      // This is finite only if all four are. A false alarm merely costs time.
      const auto total = hn::Add(hn::Add(first, second), hn::Add(third, fourth));
      if (HWY_UNLIKELY(!hn::AllTrue(d, finite_lanes(d, total)))) {
        average_elements<Format>(sources, source_count, sinks, sink_count, index, index + group);
        continue;
      }
      first = hn::Div(first, shares);
      second = hn::Div(second, shares);
      third = hn::Div(third, shares);
      fourth = hn::Div(fourth, shares);
      for (std::size_t sink = 0; sink < sink_count; ++sink) {
        std::byte* const to = sinks[sink] + offset;
        store_bits(encode(kFormat, d, first), to);
        store_bits(encode(kFormat, d, second), to + step);
        store_bits(encode(kFormat, d, third), to + 2 * step);
        store_bits(encode(kFormat, d, fourth), to + 3 * step);
      }
    }
  }
  average_elements<Format>(sources, source_count, sinks, sink_count, index, elements);
}

template <typename Format>
void widen(const std::byte* elements, std::byte* sums, std::size_t count) {
  std::size_t index = 0;
  if constexpr (kAveragesVectors<Format>) {
    const hn::ScalableTag<SumOf<Format>> d;
    for (; index + hn::Lanes(d) <= count; index += hn::Lanes(d)) {
      store_bits(load(Format{}, d, elements + index * sizeof(typename Format::Stored)),
                 sums + index * sizeof(SumOf<Format>));
    }
  }
  widen_elements<Format>(elements, sums, index, count);
}

template <typename Format>
std::size_t divide(const std::byte* sums, std::byte* means, std::size_t count, int shares) {
  std::size_t index = 0;
  if constexpr (kAveragesVectors<Format>) {
    const hn::ScalableTag<SumOf<Format>> d;
    const auto divisor = hn::Set(d, SumOf<Format>(shares));
    for (; index + hn::Lanes(d) <= count; index += hn::Lanes(d)) {
      const auto values = load_bits(d, sums + index * sizeof(SumOf<Format>));
      auto quotients = hn::Div(values, divisor);
      if (HWY_UNLIKELY(!hn::AllTrue(d, finite_lanes(d, values)))) {
        if (kSumMayOverflow<Format>) break;
        quotients = with_plain_nans(d, quotients);
      }
      store_bits(encode(Format{}, d, quotients), means + index * sizeof(typename Format::Stored));
    }
  }
  return divide_elements<Format>(sums, means, index, count, shares);
}

// Takes the place of divide() for a result that is no average.
template <typename Format>
std::size_t narrow(const std::byte* sums, std::byte* elements, std::size_t count, int) {
  std::size_t index = 0;
  if constexpr (kAveragesVectors<Format>) {
    const hn::ScalableTag<SumOf<Format>> d;
    for (; index + hn::Lanes(d) <= count; index += hn::Lanes(d)) {
      const auto values = with_plain_nans(d, load_bits(d, sums + index * sizeof(SumOf<Format>)));
      store_bits(encode(Format{}, d, values), elements + index * sizeof(typename Format::Stored));
    }
  }
  for (; index < count; ++index)
    store_element(Format::encode(load_sum<Format>(sums, index)), elements, index);
  return count;
}

template <typename Format>
bool are_finite(const std::byte* sums, std::size_t count) {
  std::size_t index = 0;
  if constexpr (kAveragesVectors<Format>) {
    const hn::ScalableTag<SumOf<Format>> d;
    for (; index + hn::Lanes(d) <= count; index += hn::Lanes(d)) {
      const auto values = load_bits(d, sums + index * sizeof(SumOf<Format>));
      if (!hn::AllTrue(d, finite_lanes(d, values))) return false;
    }
  }
  for (; index < count; ++index) {
    if (!std::isfinite(load_sum<Format>(sums, index))) return false;
  }
  return true;
}

}  // namespace ringrun::detail::reduction::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
