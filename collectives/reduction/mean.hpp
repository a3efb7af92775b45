// What an average means, one element at a time. The vector code must give the same bits.
// Integers are added in a type wide enough for the ranks of any job. Floats are added unscaled, so
// that small values lose no bits. If that sum is not finite, they are scaled down by a power of
// two, which is exact for large values, and added again.
#pragma once

#include <algorithm>

#include "collectives/reduction/scalar.hpp"

namespace ringrun::detail::reduction {

template <typename Format>
constexpr auto zero_sum() {
  using Value = typename Format::Value;
  constexpr bool kSigned = std::is_signed_v<Value>;
  if constexpr (std::is_floating_point_v<Value>) {
    return Value{};
  } else if constexpr (sizeof(Value) == 1) {
    return std::conditional_t<kSigned, std::int32_t, std::uint32_t>{};  // enough for 2^24 ranks
  } else if constexpr (sizeof(Value) <= 4) {
    return std::conditional_t<kSigned, std::int64_t, std::uint64_t>{};
  } else {
    return std::conditional_t<kSigned, __int128_t, __uint128_t>{};
  }
}

// The type in which the elements of a format are added.
template <typename Format>
using SumOf = decltype(zero_sum<Format>());

template <typename Format>
constexpr bool kSumMayOverflow =
    std::is_floating_point_v<SumOf<Format>> && !std::is_same_v<Format, Fp16>;

// A power of two above the number of shares. Dividing them by it keeps their sum finite.
template <typename Format>
RINGRUN_ALSO_ON_GPU SumOf<Format> headroom(int shares) {
  return SumOf<Format>(2 * std::bit_floor(std::uint64_t(shares)));
}

template <typename Format>
SumOf<Format> load_sum(const std::byte* sums, std::size_t index) {
  return load_element<Native<SumOf<Format>>>(sums, index);
}

template <typename Format>
RINGRUN_ALSO_ON_GPU typename Format::Stored mean_of(SumOf<Format> sum, int shares) {
  return Format::encode(typename Format::Value(sum / SumOf<Format>(shares)));
}

template <typename Format>
RINGRUN_ALSO_ON_GPU typename Format::Stored mean_of_scaled(SumOf<Format> scaled_sum, int shares) {
  if (!std::isfinite(scaled_sum)) return Format::encode(scaled_sum);
  // The mean of finite values is finite, however their sum was rounded.
  constexpr auto kLargest = std::numeric_limits<SumOf<Format>>::max();
  const auto mean = scaled_sum / SumOf<Format>(shares) * headroom<Format>(shares);
  return Format::encode(std::clamp(mean, -kLargest, kLargest));
}

// For an element whose plain sum is not finite.
template <typename Format>
[[gnu::noinline]] RINGRUN_ALSO_ON_GPU typename Format::Stored scaled_mean_at(
    const std::byte* const* sources, int shares, std::size_t index) {
  SumOf<Format> sum = 0;
  for (int source = 0; source < shares; ++source) {
    sum += load_element<Format>(sources[source], index) / headroom<Format>(shares);
  }
  return mean_of_scaled<Format>(sum, shares);
}

template <typename Format>
typename Format::Stored mean_at(const std::byte* const* sources, int shares, std::size_t index) {
  SumOf<Format> sum{load_element<Format>(sources[0], index)};
  for (int source = 1; source < shares; ++source) {
    sum += load_element<Format>(sources[source], index);
  }
  if constexpr (kSumMayOverflow<Format>) {
    if (!std::isfinite(sum)) return scaled_mean_at<Format>(sources, shares, index);
  }
  return mean_of<Format>(sum, shares);
}

// Averages the elements from `first` up to `end`.
template <typename Format>
[[gnu::noinline]] void average_elements(const std::byte* const* sources, std::size_t source_count,
                                        std::byte* const* sinks, std::size_t sink_count,
                                        std::size_t first, std::size_t end) {
  for (std::size_t index = first; index < end; ++index) {
    const auto mean = mean_at<Format>(sources, int(source_count), index);
    for (std::size_t sink = 0; sink < sink_count; ++sink) store_element(mean, sinks[sink], index);
  }
}

// The rest are the parts of MeanKernels. Those with `first` finish what the vector code began.

template <typename Format>
void widen_elements(const std::byte* elements, std::byte* sums, std::size_t first,
                    std::size_t end) {
  for (std::size_t index = first; index < end; ++index) {
    store_element(SumOf<Format>{load_element<Format>(elements, index)}, sums, index);
  }
}

template <typename Format>
std::size_t divide_elements(const std::byte* sums, std::byte* means, std::size_t first,
                            std::size_t end, int shares) {
  for (std::size_t index = first; index < end; ++index) {
    const auto sum = load_sum<Format>(sums, index);
    if constexpr (kSumMayOverflow<Format>) {
      if (!std::isfinite(sum)) return index;
    }
    store_element(mean_of<Format>(sum, shares), means, index);
  }
  return end;
}

template <typename Format>
void scale_down(const std::byte* elements, std::byte* sums, std::size_t count, int ranks) {
  const auto factor = 1 / headroom<Format>(ranks);
  for (std::size_t index = 0; index < count; ++index) {
    store_element(load_element<Format>(elements, index) * factor, sums, index);
  }
}

template <typename Format>
void divide_either(const std::byte* sums, const std::byte* scaled_sums, std::byte* means,
                   std::size_t count, int shares, int ranks) {
  // A scan has fewer shares than ranks, and so more headroom than it needs.
  const auto excess = headroom<Format>(ranks) / headroom<Format>(shares);
  for (std::size_t index = 0; index < count; ++index) {
    const auto sum = load_sum<Format>(sums, index);
    const auto scaled_sum = load_sum<Format>(scaled_sums, index) * excess;
    store_element(std::isfinite(sum) ? mean_of<Format>(sum, shares)
                                     : mean_of_scaled<Format>(scaled_sum, shares),
                  means, index);
  }
}

}  // namespace ringrun::detail::reduction
