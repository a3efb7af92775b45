// Reductions written as plainly as possible, sharing no code with the product. Header only.
//
// An element travels as its bits, in the low end of a 64-bit word.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <vector>

#include "collectives/call.hpp"

namespace ringrun::reference {

using detail::DataType;
using detail::ReduceOp;
using Bits = std::uint64_t;

inline bool is_float(DataType type) { return type >= DataType::f16 && type <= DataType::f64; }
inline bool is_signed(DataType type) { return type <= DataType::u64 && int(type) % 2 == 0; }
inline bool fits(DataType type, ReduceOp op) {
  return type != DataType::custom && (op <= ReduceOp::average || !is_float(type));
}

inline Bits load(DataType type, const void* buffer, std::size_t index) {
  static_assert(std::endian::native == std::endian::little);
  Bits bits = 0;
  std::memcpy(&bits, static_cast<const char*>(buffer) + index * bytes_of(type), bytes_of(type));
  return bits;
}

inline void store(DataType type, void* buffer, std::size_t index, Bits bits) {
  std::memcpy(static_cast<char*>(buffer) + index * bytes_of(type), &bits, bytes_of(type));
}

// A 16-bit float with this many fraction bits: 10 for FP16, 7 for BF16.
inline double from_16_bits(Bits bits, int fraction_bits) {
  const int top_exponent = 0x7FFF >> fraction_bits;
  const int exponent = int(bits & 0x7FFF) >> fraction_bits;
  const int fraction = int(bits) % (1 << fraction_bits);
  const int significand = exponent == 0 ? fraction : fraction + (1 << fraction_bits);
  double value = std::ldexp(significand, std::max(exponent, 1) - top_exponent / 2 - fraction_bits);
  if (exponent == top_exponent) value = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -value : value;
}

inline Bits to_16_bits(double value, int fraction_bits) {
  const int top_exponent = 0x7FFF >> fraction_bits;
  const int bias = top_exponent / 2;
  const Bits infinity = Bits(top_exponent) << fraction_bits;
  const Bits sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return infinity | Bits{1} << (fraction_bits - 1);
  if (std::isinf(value)) return sign | infinity;
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  const auto steps = Bits(std::nearbyint(std::ldexp(std::fabs(value), fraction_bits - exponent)));
  return sign | std::min(infinity, (Bits(exponent + bias - 1) << fraction_bits) + steps);
}

inline Bits truncated(DataType type, Bits bits) {
  return bits & ~Bits{0} >> (64 - 8 * bytes_of(type));
}

inline std::int64_t sign_extended(DataType type, Bits bits) {
  const std::size_t unused_bits = 64 - 8 * bytes_of(type);
  return std::int64_t(bits << unused_bits) >> unused_bits;
}

inline double to_number(DataType type, Bits bits) {
  switch (type) {
    case DataType::f16: return from_16_bits(bits, 10);
    case DataType::bf16: return from_16_bits(bits, 7);
    case DataType::f32: return std::bit_cast<float>(std::uint32_t(bits));
    case DataType::f64: return std::bit_cast<double>(bits);
    default: return is_signed(type) ? double(sign_extended(type, bits)) : double(bits);
  }
}

// Floats round to nearest, and any NaN becomes the positive quiet one. Integers wrap.
inline Bits from_number(DataType type, double value) {
  if (std::isnan(value)) value = std::numeric_limits<double>::quiet_NaN();
  switch (type) {
    case DataType::f16: return to_16_bits(value, 10);
    case DataType::bf16: return to_16_bits(value, 7);
    case DataType::f32: return std::bit_cast<std::uint32_t>(float(value));
    case DataType::f64: return std::bit_cast<Bits>(value);
    default: return truncated(type, Bits(std::int64_t(value)));
  }
}

inline double combine_floats(ReduceOp op, double left, double right) {
  if (op == ReduceOp::sum) return left + right;
  if (op == ReduceOp::product) return left * right;
  if (std::isnan(left) || std::isnan(right)) return NAN;
  const bool left_is_less = left == right ? std::signbit(left) : left < right;
  return left_is_less == (op == ReduceOp::min) ? left : right;
}

// left op right.
inline Bits combine(DataType type, ReduceOp op, Bits left, Bits right) {
  if (is_float(type)) {
    return from_number(type, combine_floats(op, to_number(type, left), to_number(type, right)));
  }
  const bool left_is_less =
      is_signed(type) ? sign_extended(type, left) < sign_extended(type, right) : left < right;
  switch (op) {
    case ReduceOp::product: return truncated(type, left * right);
    case ReduceOp::min: return left_is_less ? left : right;
    case ReduceOp::max: return left_is_less ? right : left;
    case ReduceOp::bit_and: return left & right;
    case ReduceOp::bit_or: return left | right;
    case ReduceOp::bit_xor: return left ^ right;
    case ReduceOp::logical_and: return left != 0 && right != 0;
    case ReduceOp::logical_or: return left != 0 || right != 0;
    case ReduceOp::logical_xor: return (left != 0) != (right != 0);
    default: return truncated(type, left + right);
  }
}

// ((values[0] op values[1]) op ...). 16-bit floats accumulate in FP32 and are rounded once.
inline Bits fold(DataType type, ReduceOp op, const std::vector<Bits>& values) {
  const DataType wide = is_float(type) ? std::max(type, DataType::f32) : type;
  const auto convert = [](DataType from, DataType to, Bits bits) {
    return from == to ? bits : from_number(to, to_number(from, bits));
  };
  Bits total = convert(type, wide, values.front());
  for (std::size_t index = 1; index < values.size(); ++index) {
    total = combine(wide, op, total, convert(type, wide, values[index]));
  }
  return convert(wide, type, total);
}

// A fixed-point number that holds any sum of doubles or 64-bit integers exactly.
class ExactNumber {
 public:
  void add(bool is_negative, Bits magnitude, int exponent) {
    for (; magnitude != 0; magnitude >>= 1, ++exponent) {
      const auto bit = std::int64_t(magnitude & 1) << (exponent - kLowestExponent) % kDigitBits;
      digits_.at((exponent - kLowestExponent) / kDigitBits) += is_negative ? -bit : bit;
    }
  }

  void add(double value) {
    if (value == 0) return;
    const int exponent = std::max(std::ilogb(value), -1022) - 52;
    add(value < 0, Bits(std::ldexp(std::fabs(value), -exponent)), exponent);
  }

  // Long division. Leaves the quotient's magnitude, and returns whether it is negative.
  bool divide(std::int64_t divisor) {
    carry();
    const bool is_negative = digits_.back() < 0;
    if (is_negative) {
      for (std::int64_t& digit : digits_) digit = -digit;
      carry();
    }
    std::int64_t remainder = 0;
    for (auto digit = digits_.rbegin(); digit != digits_.rend(); ++digit) {
      const std::int64_t dividend = remainder * kBase + *digit;
      *digit = dividend / divisor;
      remainder = dividend % divisor;
    }
    if (remainder != 0) digits_[0] |= 1;  // far below any type's last place, but it breaks ties
    return is_negative;
  }

  // The 64 bits from that of 2^exponent upwards.
  Bits bits_from(int exponent) const {
    Bits bits = 0;
    for (int place = 0; place < 64; ++place) bits |= Bits(has_bit(exponent + place)) << place;
    return bits;
  }

  // To nearest and ties to even, in a type with this precision and smallest positive value.
  double rounded(int significant_bits, int least_exponent) const {
    int top = kLowestExponent;
    int bottom = std::numeric_limits<int>::max();
    for (int index = 0; index < std::ssize(digits_); ++index) {
      const auto digit = Bits(digits_[index]);
      if (digit == 0) continue;
      const int exponent = kLowestExponent + index * kDigitBits;
      bottom = std::min(bottom, exponent + std::countr_zero(digit));
      top = exponent + int(std::bit_width(digit));
    }
    const int last = std::max(top - significant_bits, least_exponent);
    const bool rounds_up = has_bit(last - 1) && (bottom < last - 1 || has_bit(last));
    return std::ldexp(double(bits_from(last) + (rounds_up ? 1 : 0)), last);
  }

 private:
  static constexpr int kDigitBits = 32;
  static constexpr std::int64_t kBase = std::int64_t{1} << kDigitBits;
  static constexpr int kLowestExponent = -1088;

  bool has_bit(int exponent) const {
    const int place = exponent - kLowestExponent;
    return (digits_.at(place / kDigitBits) >> place % kDigitBits & 1) != 0;
  }

  // Only the last digit may then be negative.
  void carry() {
    for (std::size_t index = 0; index + 1 < digits_.size(); ++index) {
      digits_[index + 1] += digits_[index] >> kDigitBits;
      digits_[index] &= kBase - 1;
    }
  }

  std::array<std::int64_t, 68> digits_{};
};

// A float is an integer of so many bits, times a power of two in this range.
struct FloatLimits {
  int significant_bits;
  int least_exponent;
  int most_exponent;
};

inline FloatLimits limits_of(DataType type) {
  switch (type) {
    case DataType::f16: return {11, -24, 5};
    case DataType::bf16: return {8, -133, 120};
    case DataType::f32: return {24, -149, 104};
    default: return {53, -1074, 971};
  }
}

// The exact mean, rounded once: towards zero for integers, and to nearest for floats.
inline Bits mean(DataType type, const std::vector<Bits>& values) {
  ExactNumber total;
  if (!is_float(type)) {
    for (const Bits bits : values) {
      const bool is_negative = is_signed(type) && sign_extended(type, bits) < 0;
      total.add(is_negative, is_negative ? -Bits(sign_extended(type, bits)) : bits, 0);
    }
    const bool is_negative = total.divide(std::ssize(values));
    return truncated(type, is_negative ? -total.bits_from(0) : total.bits_from(0));
  }
  double not_finite = 0;
  bool all_are_negative = true;
  for (const Bits bits : values) {
    const double value = to_number(type, bits);
    all_are_negative = all_are_negative && std::signbit(value);
    if (std::isfinite(value)) {
      total.add(value);
    } else {
      not_finite += value;
    }
  }
  if (not_finite != 0) return from_number(type, not_finite);
  const bool is_negative = total.divide(std::ssize(values)) || all_are_negative;
  const FloatLimits limits = limits_of(type);
  const double magnitude = total.rounded(limits.significant_bits, limits.least_exponent);
  return from_number(type, is_negative ? -magnitude : magnitude);
}

// The result of a reduction in rank order, given one element of each rank.
inline Bits reduce(DataType type, ReduceOp op, const std::vector<Bits>& values) {
  return op == ReduceOp::average ? mean(type, values) : fold(type, op, values);
}

}  // namespace ringrun::reference
