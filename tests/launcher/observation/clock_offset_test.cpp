#include "launcher/daemon/clock_offset.hpp"

#include <cstdlib>
#include <random>

#include "tests/support/catch.hpp"

namespace ringrun::detail {
namespace {

TEST_CASE("a daemon's clock is put on the launcher's, within the error that it states") {
  constexpr std::int64_t kJobNs = 3'600'000'000'000;
  const std::int64_t offset_ns = GENERATE(0LL, -86'400'000'000'000, 123'456'789);
  const std::int64_t drift_ppm = GENERATE(0, 40, -40);
  const auto launchers_ns = [&](std::int64_t own_ns) {
    return own_ns + offset_ns + own_ns / 1'000'000 * drift_ppm;
  };
  std::mt19937 chance(1);
  const auto compare_at = [&](std::int64_t now_ns) {
    OffsetBounds bounds;
    for (int query = 0; query < 16; ++query) {
      const std::int64_t asked_at_ns = now_ns;
      const std::int64_t answer_ns = launchers_ns(now_ns += 20'000 + chance() % 200'000);
      bounds.narrow(asked_at_ns, answer_ns, now_ns += 20'000 + chance() % 200'000);
    }
    return bounds;
  };
  const OffsetBounds first = compare_at(0);
  const ClockOffset offset(first, compare_at(kJobNs));
  CHECK(offset.error_ns() <= (offset_ns == 0 && drift_ppm == 0 ? 0 : 100'000));
  for (const std::int64_t own_ns : {kJobNs / 100, kJobNs / 2, kJobNs})
    CHECK(std::abs(offset.to_launchers_ns(own_ns) - launchers_ns(own_ns)) <= offset.error_ns());
}

}  // namespace
}  // namespace ringrun::detail
