#include <numeric>
#include <random>

#include "collectives/reduction/kernels.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/reference.hpp"

namespace ringrun::detail {
namespace {

using reference::Bits;
using Column = std::vector<Bits>;

// Mostly the values at which implementations tend to differ.
Bits awkward_element(DataType type, std::mt19937_64& random) {
  constexpr double kFloats[] = {0.0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, 65504, 0x1p-24, 256};
  const Bits all = reference::truncated(type, ~Bits{0});
  const Bits patterns[] = {0, 1, all, all / 2, all / 2 + 1};
  switch (random() % 4) {
    case 0: return patterns[random() % std::size(patterns)];
    case 1:
      if (!reference::is_float(type)) return 0;
      return reference::from_number(type, kFloats[random() % std::size(kFloats)]);
    case 2: return reference::from_number(type, double(random() % 20000) / 997 - 10);
    default: return random() & all;
  }
}

// Has no alignment, and a guard byte at each end.
class Buffer {
 public:
  Buffer(DataType type, const Column& elements)
      : type_(type), bytes_(elements.size() * bytes_of(type) + 2, kGuard) {
    for (std::size_t index = 0; index < elements.size(); ++index) {
      reference::store(type, data(), index, elements[index]);
    }
  }

  std::byte* data() { return bytes_.data() + 1; }

  Column elements() {
    if (bytes_.front() != kGuard || bytes_.back() != kGuard) FAIL("wrote outside the buffer");
    Column result((bytes_.size() - 2) / bytes_of(type_));
    for (std::size_t index = 0; index < result.size(); ++index) {
      result[index] = reference::load(type_, data(), index);
    }
    return result;
  }

 private:
  static constexpr std::byte kGuard{0xA5};
  DataType type_;
  std::vector<std::byte> bytes_;
};

// What each sink holds after a reduction. The last sink is also the last source.
std::vector<Column> reduce_with(const Kernels& kernels, DataType type,
                                const std::vector<Column>& inputs, std::size_t sink_count) {
  const std::size_t elements = inputs[0].size();
  std::vector<Buffer> buffers;
  buffers.reserve(inputs.size() + sink_count);
  std::vector<const std::byte*> sources;
  sources.reserve(inputs.size());
  for (const Column& input : inputs) sources.push_back(buffers.emplace_back(type, input).data());
  std::vector<std::byte*> sinks{buffers.back().data()};
  while (sinks.size() < sink_count) {
    sinks.insert(sinks.begin(), buffers.emplace_back(type, Column(elements)).data());
  }

  kernels.reduce({}, sources.data(), sources.size(), sinks.data(), sinks.size(), elements);
  std::vector<Column> results;
  for (std::size_t index = inputs.size() - 1; index < buffers.size(); ++index) {
    results.push_back(buffers[index].elements());
  }
  return results;
}

void check_against_reference(DataType type, ReduceOp op, const std::vector<Column>& inputs,
                             std::size_t sink_count) {
  Column expected(inputs[0].size());
  Column row(inputs.size());
  for (std::size_t index = 0; index < expected.size(); ++index) {
    for (std::size_t source = 0; source < row.size(); ++source) row[source] = inputs[source][index];
    expected[index] = reference::reduce(type, op, row);
  }
  for (const InstructionSet& set : runnable_instruction_sets()) {
    CAPTURE(set.name, name_of(type), name_of(op), inputs.size(), sink_count, expected.size());
    for (const Column& result : reduce_with(set.kernels(type, op), type, inputs, sink_count)) {
      REQUIRE(result == expected);
    }
  }
}

// Reduces the same numbers at every position of a buffer that has vectors and a tail.
void check_everywhere(DataType type, ReduceOp op, const std::vector<double>& numbers,
                      Bits expected) {
  constexpr std::size_t kElements = 47;
  std::vector<Column> inputs;
  inputs.reserve(numbers.size());
  for (double number : numbers)
    inputs.emplace_back(kElements, reference::from_number(type, number));
  for (const InstructionSet& set : runnable_instruction_sets()) {
    CAPTURE(set.name, name_of(type), name_of(op), numbers);
    CHECK(reduce_with(set.kernels(type, op), type, inputs, 1)[0] == Column(kElements, expected));
  }
}

TEST_CASE("every kernel agrees with the reference") {
  std::mt19937_64 random(1);
  constexpr std::pair<std::size_t, std::size_t> kShapes[] = {
      {2, 1}, {2, 2}, {2, 3}, {3, 1}, {9, 2}};
  for (int type_index = 0; type_index < int(DataType::custom); ++type_index) {
    for (std::size_t op = 0; op < kReduceOpNames.size(); ++op) {
      const auto type = DataType(type_index);
      if (!reference::fits(type, ReduceOp(op))) continue;
      if (reference::is_float(type) && ReduceOp(op) == ReduceOp::average) continue;  // see below
      for (const auto& [source_count, sink_count] : kShapes) {
        for (std::size_t elements : {0, 1, 3, 8, 33, 191}) {
          std::vector<Column> inputs(source_count, Column(elements));
          for (Column& input : inputs) {
            for (Bits& element : input) element = awkward_element(type, random);
          }
          check_against_reference(type, ReduceOp(op), inputs, sink_count);
        }
      }
    }
  }
}

// In stages, as ranks do when they pass partial sums to each other.
Column average_in_stages(const MeanKernels& kernels, DataType type,
                         const std::vector<Column>& inputs) {
  const std::size_t count = inputs[0].size();
  const int ranks = int(inputs.size());
  const auto add_up = [&](const auto& convert) {
    std::vector<std::byte> total(count * kernels.sum.element_bytes);
    std::vector<std::byte> share(total.size());
    const std::byte* sources[] = {total.data(), share.data()};
    std::byte* sinks[] = {total.data()};
    for (int rank = 0; rank < ranks; ++rank) {
      convert(Buffer(type, inputs[rank]).data(), rank == 0 ? total.data() : share.data());
      if (rank > 0) kernels.sum.reduce(kernels.sum, sources, 2, sinks, 1, count);
    }
    return total;
  };
  const auto sums = add_up([&](auto* from, auto* to) { kernels.widen(from, to, count); });
  Buffer means(type, Column(count));
  const std::size_t done = kernels.divide(sums.data(), means.data(), count, ranks);
  REQUIRE((done == count) == (!kernels.may_overflow() || kernels.are_finite(sums.data(), count)));
  if (done < count) {
    const auto scaled =
        add_up([&](auto* from, auto* to) { kernels.scale_down(from, to, count, ranks); });
    const std::size_t done_bytes = done * kernels.sum.element_bytes;
    kernels.divide_either(sums.data() + done_bytes, scaled.data() + done_bytes,
                          means.data() + done * bytes_of(type), count - done, ranks, ranks);
  }
  return means.elements();
}

// A float may be off by the rounding of its additions, and by that of the result.
bool is_near_the_mean(DataType type, const Column& shares, Bits result) {
  const Bits exact = reference::mean(type, shares);
  if (result == exact) return true;
  if (!reference::is_float(type) || !std::isfinite(reference::to_number(type, exact))) return false;
  const int sum_bits = reference::limits_of(std::max(type, DataType::f32)).significant_bits;
  const reference::FloatLimits limits = reference::limits_of(type);
  const double wanted = reference::to_number(type, exact);
  double allowed = std::max(std::ldexp(std::fabs(wanted), 1 - limits.significant_bits),
                            std::ldexp(1, limits.least_exponent));
  for (const Bits share : shares) {
    allowed += std::ldexp(std::fabs(reference::to_number(type, share)), -sum_bits);
  }
  return std::fabs(reference::to_number(type, result) - wanted) <= allowed;
}

TEST_CASE("an average is the mean, with the same bits in one pass and in stages") {
  constexpr std::size_t kElements = 191;
  const auto type = DataType(GENERATE(range(0, int(DataType::custom))));
  std::mt19937_64 random(2);
  for (const std::size_t ranks : {2, 3, 4, 9}) {
    std::vector<Column> inputs(ranks, Column(kElements));
    // The first elements are ordinary, so that the vector code gets to finish some.
    for (Column& input : inputs) {
      for (std::size_t index = 0; index < kElements; ++index) {
        input[index] = index < 70 ? reference::from_number(type, double(random() % 20000) / 997)
                                  : awkward_element(type, random);
      }
    }
    const auto sets = runnable_instruction_sets();
    const Column means = reduce_with(sets[0].kernels(type, ReduceOp::average), type, inputs, 1)[0];
    for (std::size_t index = 0; index < kElements; ++index) {
      Column shares;
      for (const Column& input : inputs) shares.push_back(input[index]);
      CAPTURE(name_of(type), shares, means[index]);
      REQUIRE(is_near_the_mean(type, shares, means[index]));
    }
    for (const InstructionSet& set : sets) {
      CAPTURE(set.name, name_of(type), ranks);
      const Kernels kernels = set.kernels(type, ReduceOp::average);
      for (const Column& sink : reduce_with(kernels, type, inputs, 3)) REQUIRE(sink == means);
      REQUIRE(average_in_stages(*kernels.mean, type, inputs) == means);
    }
  }
}

TEST_CASE("known means, at both ends of each type") {
  struct Known {
    DataType type;
    Column shares;
    Bits mean;
  };
  constexpr Bits kTop = Bits{1} << 63;
  constexpr Bits kLargestDouble = 0x7FEF'FFFF'FFFF'FFFF;
  const Known kKnown[] = {
      {DataType::u8, Column(300, 255), 255},
      {DataType::i8, {0x80, 0x80, 0x81}, 0x81},  // -127.67
      {DataType::i16, {0x7FFF, 0x7FFF, 0x7FFE}, 0x7FFE},
      {DataType::i32, Column(4, 1'000'000'000), 1'000'000'000},
      {DataType::u32, {1, 1, 1, 2, 0}, 1},  // all in the remainders
      {DataType::i64, Column(3, kTop), kTop},
      {DataType::i64, {kTop, kTop - 1}, 0},  // -0.5
      {DataType::u64, {~Bits{0}, ~Bits{0}, ~Bits{0} - 1}, ~Bits{0} - 1},
      {DataType::f16, Column(7, 0x7BFF), 0x7BFF},
      {DataType::f16, Column(7, 1), 1},
      {DataType::f16, {1, 2}, 2},  // a tie
      {DataType::bf16, Column(5, 0xFF7F), 0xFF7F},
      {DataType::bf16, Column(5, 1), 1},
      {DataType::f32, Column(4, 0x7F7F'FFFF), 0x7F7F'FFFF},
      {DataType::f32, {0x7F7F'FFFF, 0x7F7F'FFFF, 0xFF7F'FFFF, 0xFF7F'FFFF}, 0},
      {DataType::f32, {0x7F7F'FFFF, 0x7F7F'FFFF, 0xFF80'0000}, 0xFF80'0000},  // -infinity
      {DataType::f32, {1, 2, 6}, 3},
      {DataType::f32, Column(3, 0x8000'0000), 0x8000'0000},
      {DataType::f64, Column(2, kLargestDouble), kLargestDouble},
      {DataType::f64, Column(9, 1), 1}};
  for (const auto& [type, shares, mean] : kKnown) {
    INFO(name_of(type) << " from " << shares[0]);
    CHECK(reference::mean(type, shares) == mean);
    std::vector<Column> inputs;
    for (const Bits share : shares) inputs.emplace_back(47, share);
    for (const InstructionSet& set : runnable_instruction_sets()) {
      const Kernels kernels = set.kernels(type, ReduceOp::average);
      CHECK(reduce_with(kernels, type, inputs, 1)[0] == Column(47, mean));
      CHECK(average_in_stages(*kernels.mean, type, inputs) == Column(47, mean));
    }
  }
}

TEST_CASE("every 16-bit float converts and rounds as the reference does") {
  std::vector<Column> inputs(2, Column(65536));
  std::iota(inputs[0].begin(), inputs[0].end(), 0);
  for (DataType type : {DataType::f16, DataType::bf16}) {
    // Multiplying by 1.5 or 0.75 makes ties of half the values, subnormal ones too.
    for (double factor : {1.5, 0.75}) {
      inputs[1].assign(65536, reference::from_number(type, factor));
      check_against_reference(type, ReduceOp::product, inputs, 1);
    }
  }
}

TEST_CASE("a NaN wins in min and max from any source, and zeros are ordered") {
  struct Format {
    DataType type;
    Bits nan;
    Bits minus_zero;
  };
  for (const Format& format : {Format{DataType::f16, 0x7E00, 0x8000},
                               {DataType::bf16, 0x7FC0, 0x8000},
                               {DataType::f32, 0x7FC0'0000, 0x8000'0000},
                               {DataType::f64, 0x7FF8ULL << 48, 1ULL << 63}}) {
    for (std::size_t odd_one = 0; odd_one < 3; ++odd_one) {
      const auto among = [odd_one](double odd, double usual) {
        std::vector<double> numbers(3, usual);
        numbers[odd_one] = odd;
        return numbers;
      };
      check_everywhere(format.type, ReduceOp::min, among(NAN, -INFINITY), format.nan);
      check_everywhere(format.type, ReduceOp::max, among(NAN, INFINITY), format.nan);
      check_everywhere(format.type, ReduceOp::min, among(-0.0, 0.0), format.minus_zero);
      check_everywhere(format.type, ReduceOp::max, among(0.0, -0.0), 0);
    }
    check_everywhere(format.type, ReduceOp::sum, {INFINITY, -INFINITY}, format.nan);
  }
}

TEST_CASE("a lone NaN is made plain wherever it lies") {
  constexpr std::size_t kElements = 79;  // groups of vectors, single ones and a tail
  for (DataType type : {DataType::f16, DataType::bf16, DataType::f32, DataType::f64}) {
    for (std::size_t place = 0; place < kElements; ++place) {
      CAPTURE(place);
      std::vector<Column> inputs(2, Column(kElements, reference::from_number(type, 1)));
      inputs[0][place] = reference::truncated(type, ~Bits{0});  // negative, and with a payload
      check_against_reference(type, ReduceOp::sum, inputs, 2);
    }
  }
}

TEST_CASE("known answers") {
  check_everywhere(DataType::bf16, ReduceOp::sum, {256, 1, 1, 1, 1, 1, 1, 1, 1}, 0x4384);  // 264
  check_everywhere(DataType::f16, ReduceOp::sum, {65504, 65504, -65504}, 0x7BFF);
  check_everywhere(DataType::f16, ReduceOp::sum, {65504, 16}, 0x7C00);
  check_everywhere(DataType::i8, ReduceOp::sum, {127, 1}, 0x80);
  check_everywhere(DataType::u16, ReduceOp::product, {65535, 65535}, 1);
  check_everywhere(DataType::i8, ReduceOp::average, {-3, -4}, 0xFD);
  check_everywhere(DataType::i32, ReduceOp::logical_and, {2, 4}, 1);
  check_everywhere(DataType::i32, ReduceOp::logical_xor, {2, 4, 8}, 1);

  std::vector<double> many(300, 0);
  many[0] = 100;
  check_everywhere(DataType::i8, ReduceOp::average, many, 0);
}

TEST_CASE("an operator that does not fit its type is refused") {
  CHECK_THROWS_WITH(builtin_reducer(DataType::f32, ReduceOp::bit_xor),
                    Mentions("bit_xor") && Mentions("f32") && Mentions("integers only"));
  CHECK_THROWS_WITH(builtin_reducer(DataType::custom, ReduceOp::sum),
                    Mentions("ringrun_op_create"));
  CHECK_THROWS_WITH(builtin_reducer(DataType(99), ReduceOp::sum), Mentions("no type 99"));
  CHECK_THROWS_WITH(builtin_reducer(DataType::i8, ReduceOp(99)), Mentions("no operator 99"));
  CHECK_THROWS_WITH(custom_reducer(nullptr, nullptr, 4, true, "none"), Mentions("null"));

  const Reducer& average = builtin_reducer(DataType::bf16, ReduceOp::average);
  CHECK(average.element_bytes == 2);
  CHECK(std::string(average.name) == "average");
}

TEST_CASE("a user's operator sees aligned elements in source order") {
  std::size_t element_bytes = GENERATE(1, 3, 24, 8192, 10001);
  const std::size_t elements = 30000 / element_bytes;
  const std::size_t bytes = elements * element_bytes;
  const CombineFunction append_digit = [](const void* left, void* right, std::size_t count,
                                          void* context) {
    for (const void* operand : {left, static_cast<const void*>(right)}) {
      REQUIRE(reinterpret_cast<std::uintptr_t>(operand) % alignof(std::max_align_t) == 0);
    }
    auto* digits = static_cast<std::uint8_t*>(right);
    for (std::size_t index = 0; index < count * *static_cast<std::size_t*>(context); ++index) {
      digits[index] += static_cast<const std::uint8_t*>(left)[index] * 10;
    }
  };
  const Reducer reducer = custom_reducer(append_digit, &element_bytes, element_bytes, false, "cat");

  Column last(bytes);
  Column expected(bytes);
  for (std::size_t index = 0; index < bytes; ++index) {
    last[index] = index % 7;
    expected[index] = 120 + index % 7;
  }
  Buffer first(DataType::u8, Column(bytes, 1));
  Buffer second(DataType::u8, Column(bytes, 2));
  Buffer third(DataType::u8, last);
  const std::byte* sources[] = {first.data(), second.data(), third.data()};
  std::byte* sinks[] = {first.data(), third.data()};
  reducer.reduce(reducer, sources, 3, sinks, 2, elements);
  CHECK(first.elements() == expected);
  CHECK(second.elements() == Column(bytes, 2));
  CHECK(third.elements() == expected);
}

}  // namespace
}  // namespace ringrun::detail
