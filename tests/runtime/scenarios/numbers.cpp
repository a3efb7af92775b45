#include <sys/resource.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "tests/runtime/scenarios/scenarios.hpp"

namespace ringrun::scenarios {

void special_values(const std::string&) {
  Runtime runtime;
  const Communicator world = runtime.world();
  for (const std::size_t count : {1, 7, 4099}) {
    for (int odd_rank = 0; odd_rank < world.size(); ++odd_rank) {
      const auto gives = [&](Op op, float odd, float usual, std::uint32_t bits) {
        std::vector<float> data(count, world.rank() == odd_rank ? odd : usual);
        world.all_reduce(data, op);
        return std::bit_cast<std::uint32_t>(data[0]) == bits &&
               std::memcmp(data.data(), data.data() + 1, (count - 1) * sizeof(float)) == 0;
      };
      EXPECT(gives(Op::min, -NAN, -INFINITY, 0x7FC0'0000));
      EXPECT(gives(Op::max, NAN, INFINITY, 0x7FC0'0000));
      EXPECT(gives(Op::min, -0.0F, 0.0F, 0x8000'0000));
      EXPECT(gives(Op::max, 0.0F, -0.0F, 0));
    }
  }
  runtime.finalize();
}

void long_averages(const std::string&) {
  constexpr std::size_t kBytes = 64 << 20;
  constexpr long kMostGrowthKib = 40 << 10;
  const auto peak_kib = [] {
    rusage usage{};
    EXPECT(::getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_maxrss;
  };
  const auto is_all = [](auto values, auto value) {
    return values[0] == value &&
           std::memcmp(values.data(), values.data() + 1, values.size_bytes() - sizeof value) == 0;
  };
  Runtime runtime;
  const Communicator world = runtime.world();
  EXPECT(world.size() == 3);
  std::vector<std::int32_t> integers(kBytes / 4, 2'000'000'000 + world.rank());
  std::vector<float> floats(kBytes / 4, float(world.rank() + 1) * 0x1p-149F);
  // One sum overflows, far into the message. Its tiny neighbours must not be scaled away.
  const std::size_t odd_one = floats.size() / 7 * 5;
  floats[odd_one] = 0x1p127F;

  const long before_kib = peak_kib();
  world.all_reduce(integers, Op::average);
  world.all_reduce(floats, Op::average);
  EXPECT(peak_kib() - before_kib < kMostGrowthKib);
  EXPECT(is_all(std::span(integers), 2'000'000'001));
  EXPECT(floats[odd_one] == 0x1p127F);
  floats[odd_one] = 0x1p-148F;
  EXPECT(is_all(std::span(floats), 0x1p-148F));
  runtime.finalize();
}

void reproducible(const std::string&) {
  constexpr std::size_t kOffset = 13;
  Runtime runtime;
  const Communicator world = runtime.world();
  EXPECT(world.size() == 9);

  // Terms of such different sizes that another order gives other bits.
  const auto term = [](int rank, std::size_t index) {
    return std::ldexp(std::sin(float(rank) + float(index) / 7), int((index + 3) * rank % 23));
  };
  std::vector<float> alone(50);
  std::vector<float> in_rank_order(alone.size());
  for (std::size_t index = 0; index < alone.size(); ++index) {
    alone[index] = term(world.rank(), index);
    for (int rank = 0; rank < world.size(); ++rank) in_rank_order[index] += term(rank, index);
  }
  std::vector<float> large(300'000);
  std::copy(alone.begin(), alone.end(), large.begin() + kOffset);
  world.all_reduce(alone, Op::sum);
  world.all_reduce(large, Op::sum);
  EXPECT(alone == in_rank_order);
  EXPECT(std::equal(alone.begin(), alone.end(), large.begin() + kOffset));

  // In BF16, 256 + 1 is 256.
  constexpr BFloat16 k1{0x3F80}, k256{0x4380}, k264{0x4384};
  for (const std::size_t count : {1, 100'003}) {
    std::vector<BFloat16> data(count, world.rank() == 0 ? k256 : k1);
    world.all_reduce(data, Op::sum);
    EXPECT(std::all_of(data.begin(), data.end(), [&](auto sum) { return sum.bits == k264.bits; }));
  }
  runtime.finalize();
}

}  // namespace ringrun::scenarios
