#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <vector>

#include "tests/support/catch.hpp"
#include "transport/shm/segment.hpp"

namespace ringrun::detail {
namespace {

TEST_CASE("The parties of a meeting get one extent of their own, in whatever order they come") {
  constexpr int kParties = 3;
  const Segment segment(Segment::create_file(), kParties);
  // Multiples of a large power of two collide in the table.
  const std::uint64_t stride = GENERATE(1, 1 << 20);
  std::vector<std::uint64_t> arrivals;
  for (std::uint64_t meeting = 1; meeting <= 50; ++meeting)
    arrivals.insert(arrivals.end(), kParties, meeting * stride);
  std::shuffle(arrivals.begin(), arrivals.end(), std::mt19937(1));

  std::set<std::uint64_t> offsets;
  for (int round = 0; round < 2; ++round) {  // a key is free again once all have come
    std::map<std::uint64_t, std::uint64_t> offset_of_key;
    for (const std::uint64_t key : arrivals) {
      const std::uint64_t offset = segment.meet(key, 100, kParties).offset_bytes;
      CHECK(offset_of_key.try_emplace(key, offset).first->second == offset);
      offsets.insert(offset);
    }
  }
  CHECK(offsets.size() == 100);
}

}  // namespace
}  // namespace ringrun::detail
