// What each reduction means, one element at a time. Short buffers and the tails of long ones run
// this code, and so do the GPU's kernels. The vector code must give the same bits.
//
// A *format* says how a stored element becomes a value to compute with, and back. An *operator*
// combines two values.
#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <type_traits>

#ifdef __CUDACC__
#define RINGRUN_ALSO_ON_GPU __host__ __device__
#else
#define RINGRUN_ALSO_ON_GPU
#endif

namespace ringrun::detail::reduction {

// Which NaN an instruction returns depends on the processor and on the order of its operands, which
// compilers swap freely. So every format stores one NaN only: the positive quiet one.
template <typename T>
RINGRUN_ALSO_ON_GPU T with_plain_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return std::numeric_limits<T>::quiet_NaN();
  }
  return value;
}

// Drops the low `bits` bits, rounding to nearest and ties to even.
constexpr std::uint32_t shift_rounding(std::uint32_t value, int bits) {
  return (value + (1U << (bits - 1)) - 1 + ((value >> bits) & 1)) >> bits;
}

template <typename T>
struct Native {
  using Stored = T;
  using Value = T;
  RINGRUN_ALSO_ON_GPU static Value decode(Stored stored) { return stored; }
  RINGRUN_ALSO_ON_GPU static Stored encode(Value value) { return with_plain_nan(value); }
};

// An integer read as 0 or 1, which turns the bitwise operators into the logical ones.
template <typename T>
struct Boolean {
  using Stored = T;
  using Value = T;
  RINGRUN_ALSO_ON_GPU static Value decode(Stored stored) { return stored != 0; }
  RINGRUN_ALSO_ON_GPU static Stored encode(Value value) { return value; }
};

struct Bf16 {
  using Stored = std::uint16_t;
  using Value = float;
  RINGRUN_ALSO_ON_GPU static Value decode(Stored stored) {
    return std::bit_cast<float>(std::uint32_t{stored} << 16);
  }
  RINGRUN_ALSO_ON_GPU static Stored encode(Value value) {
    return Stored(shift_rounding(std::bit_cast<std::uint32_t>(with_plain_nan(value)), 16));
  }
};

struct Fp16 {
  using Stored = std::uint16_t;
  using Value = float;

  static constexpr std::uint32_t kSign = 0x8000;
  static constexpr std::uint32_t kSmallestNormal = 0x0400;
  static constexpr std::uint32_t kInfinity = 0x7C00;
  static constexpr std::uint32_t kNan = 0x7E00;
  static constexpr int kExtraFractionBits = 23 - 10;
  static constexpr std::uint32_t kExtraBias = (127 - 15) << 23;

  RINGRUN_ALSO_ON_GPU static Value decode(Stored stored) {
    const std::uint32_t magnitude = stored & ~kSign;
    std::uint32_t bits = (magnitude << kExtraFractionBits) + kExtraBias;
    if (magnitude >= kInfinity) bits += kExtraBias;
    if (magnitude < kSmallestNormal) {
      bits = std::bit_cast<std::uint32_t>(float(magnitude) * 0x1p-24F);
    }
    return std::bit_cast<float>(bits | (stored & kSign) << 16);
  }

  RINGRUN_ALSO_ON_GPU static Stored encode(Value value) {
    if (std::isnan(value)) return kNan;
    const std::uint32_t sign = std::signbit(value) ? kSign : 0;
    const float magnitude = std::fabs(value);
    if (magnitude < 0x1p-14F) {
      // Floats near 0.5 are as far apart as subnormal halves, so the addition does the rounding.
      return Stored(sign | (std::bit_cast<std::uint32_t>(magnitude + 0.5F) -
                            std::bit_cast<std::uint32_t>(0.5F)));
    }
    const std::uint32_t rebiased = std::bit_cast<std::uint32_t>(magnitude) - kExtraBias;
    const std::uint32_t rounded = shift_rounding(rebiased, kExtraFractionBits);
    return Stored(sign | (rounded < kInfinity ? rounded : kInfinity));
  }
};

template <typename Function>
struct StandardOperator {
  template <typename T>
  RINGRUN_ALSO_ON_GPU static T apply(T left, T right) {
    return T(Function{}(left, right));
  }
};

using BitAnd = StandardOperator<std::bit_and<>>;
using BitOr = StandardOperator<std::bit_or<>>;
using BitXor = StandardOperator<std::bit_xor<>>;
// Sums and products of integers are only ever given unsigned types, which wrap.
using Sum = StandardOperator<std::plus<>>;

struct Product {
  template <typename T>
  RINGRUN_ALSO_ON_GPU static T apply(T left, T right) {
    // Left to itself, a 16-bit factor would be promoted to int and could overflow.
    using Wide = std::common_type_t<T, unsigned>;
    return T(Wide(left) * Wide(right));
  }
};

// In Minimum and Maximum a NaN wins, and -0 is less than +0.
struct Minimum {
  template <typename T>
  RINGRUN_ALSO_ON_GPU static T apply(T left, T right) {
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnan(right) || (left == right && std::signbit(right))) return right;
    }
    return right < left ? right : left;
  }
};

struct Maximum {
  template <typename T>
  RINGRUN_ALSO_ON_GPU static T apply(T left, T right) {
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnan(right) || (left == right && std::signbit(left))) return right;
    }
    return left < right ? right : left;
  }
};

template <typename Format>
RINGRUN_ALSO_ON_GPU typename Format::Value load_element(const std::byte* buffer,
                                                        std::size_t index) {
  typename Format::Stored stored;
  std::memcpy(&stored, buffer + index * sizeof stored, sizeof stored);
  return Format::decode(stored);
}

template <typename Stored>
void store_element(Stored stored, std::byte* buffer, std::size_t index) {
  std::memcpy(buffer + index * sizeof stored, &stored, sizeof stored);
}

// Reduces the elements from `first` up to `end`.
template <typename Format, typename Operator>
[[gnu::always_inline]] inline void reduce_elements(const std::byte* const* sources,
                                                   std::size_t source_count,
                                                   std::byte* const* sinks, std::size_t sink_count,
                                                   std::size_t first, std::size_t end) {
  for (std::size_t index = first; index < end; ++index) {
    auto value = load_element<Format>(sources[0], index);
    for (std::size_t source = 1; source < source_count; ++source) {
      value = Operator::apply(value, load_element<Format>(sources[source], index));
    }
    const auto stored = Format::encode(value);
    for (std::size_t sink = 0; sink < sink_count; ++sink) store_element(stored, sinks[sink], index);
  }
}

}  // namespace ringrun::detail::reduction
