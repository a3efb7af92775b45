#include "launcher/modes/bench/reference.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

namespace ringrun::detail {
namespace {

constexpr std::size_t kPatternElements = 509;  // a prime, so that misplaced data shows
// Each gives at most 3, so every type holds the result.
constexpr int kMostSummands = 40;
constexpr int kMostFactors = 4;

// The bits of the nearest float that has this many significant ones.
std::uint32_t rounded_float(float value, int bits) {
  int exponent = 0;
  const float fraction = std::frexp(value, &exponent);
  return std::bit_cast<std::uint32_t>(
      std::ldexp(std::nearbyint(std::ldexp(fraction, bits)), exponent - bits));
}

// Appends total / divisor, which for a float is 0 or at least 1.
void append_element(std::vector<std::byte>& bytes, DataType type, std::uint64_t total,
                    unsigned divisor) {
  const float single = float(total) / float(divisor);
  const auto append = [&bytes](auto element) {
    const auto raw = std::as_bytes(std::span(&element, 1));
    bytes.insert(bytes.end(), raw.begin(), raw.end());
  };
  switch (type) {
    case DataType::f16:
      return append(
          std::uint16_t(total == 0 ? 0 : (rounded_float(single, 11) >> 13) - (112 << 10)));
    case DataType::bf16: return append(std::uint16_t(rounded_float(single, 8) >> 16));
    case DataType::f32: return append(single);
    case DataType::f64: return append(double(total) / divisor);
    case DataType::i8:
    case DataType::u8: return append(std::uint8_t(total / divisor));
    case DataType::i16:
    case DataType::u16: return append(std::uint16_t(total / divisor));
    case DataType::i32:
    case DataType::u32: return append(std::uint32_t(total / divisor));
    default: return append(total / divisor);
  }
}

std::uint64_t scrambled(std::uint64_t rank, std::uint64_t block, std::uint64_t index) {
  std::uint64_t bits = ((rank << 42) + (block << 21) + index + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 32) * 0xBF58476D1CE4E5B9;
  return bits ^ bits >> 29;
}

std::uint64_t combine(ReduceOp op, std::uint64_t left, std::uint64_t right) {
  switch (op) {
    case ReduceOp::product: return left * right;
    case ReduceOp::min: return std::min(left, right);
    case ReduceOp::max: return std::max(left, right);
    case ReduceOp::bit_and: return left & right;
    case ReduceOp::bit_or: return left | right;
    case ReduceOp::bit_xor: return left ^ right;
    case ReduceOp::logical_and: return left != 0 && right != 0 ? 1 : 0;
    case ReduceOp::logical_or: return left != 0 || right != 0 ? 1 : 0;
    case ReduceOp::logical_xor: return (left != 0) != (right != 0) ? 1 : 0;
    case ReduceOp::sum:
    case ReduceOp::average: break;
  }
  return left + right;
}

}  // namespace

// Where many ranks would overflow or saturate a result, they take turns to give the identity.
std::uint64_t Reference::input(int rank, int block, std::size_t index) const {
  const std::uint64_t random = scrambled(rank, block, index);
  const std::uint64_t odd = phase;
  if (!op) return 2 * (random % 60) + odd;
  const auto is_among = [&](int most) { return (rank + index) % ((ranks + most - 1) / most) == 0; };
  // Some ranks decide a logical result in every other element, and in the rest in the next phase.
  const bool decides =
      (index + odd) % 2 == 0 && (std::size_t(rank) == index / 2 % ranks || (random >> 32) % 2 == 0);
  const std::uint64_t truth = 2 + random % 100;
  switch (*op) {
    case ReduceOp::sum: return is_among(kMostSummands) ? 1 + random % 2 + odd : 0;
    case ReduceOp::product: return is_among(kMostFactors) ? 1 + random % 2 + odd : 1;
    case ReduceOp::bit_and: return (is_among(kMostFactors) ? random : ~std::uint64_t{0}) << 1 | odd;
    case ReduceOp::bit_or: return (is_among(kMostFactors) ? random : 0) << 1 | odd;
    case ReduceOp::bit_xor: return rank == 0 ? random ^ odd : random;
    case ReduceOp::logical_and: return decides ? 0 : truth;
    case ReduceOp::logical_or: return decides ? truth : 0;
    case ReduceOp::logical_xor: return (random >> 32) % 2 == (rank == 0 ? odd : 0) ? truth : 0;
    case ReduceOp::min:
    case ReduceOp::max:
    case ReduceOp::average: break;
  }
  return 1 + random % 60 + 60 * odd;
}

std::vector<std::byte> Reference::pattern(int first_rank, int end_rank, int block,
                                          std::size_t count) const {
  std::vector<std::byte> bytes;
  for (std::size_t index = 0; index < std::min(count, kPatternElements); ++index) {
    std::uint64_t total = input(first_rank, block, index);
    for (int rank = first_rank + 1; rank < end_rank; ++rank) {
      total = combine(op.value_or(ReduceOp::sum), total, input(rank, block, index));
    }
    append_element(bytes, type, total, op == ReduceOp::average ? end_rank - first_rank : 1);
  }
  return bytes;
}

}  // namespace ringrun::detail
