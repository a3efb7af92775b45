#include "runtime/wiring/cpu_migrator.hpp"

#include <sched.h>

#include "tests/support/catch.hpp"

namespace ringrun::detail {

TEST_CASE("A rank moves to its share of the CPUs, and stays free to use them all") {
  cpu_set_t before;
  REQUIRE(::sched_getaffinity(0, sizeof before, &before) == 0);
  const int cpus = CPU_COUNT(&before);
  for (int cpu = 0, index = 0; index < cpus; ++cpu) {
    if (!CPU_ISSET(cpu, &before)) continue;
    // The scheduler may move the thread on before it can look.
    int arrivals = 0;
    for (int attempt = 0; attempt < 20; ++attempt) {
      move_to_share({(index + 1) % cpus, cpus});
      move_to_share({index, cpus});
      arrivals += ::sched_getcpu() == cpu ? 1 : 0;
    }
    CHECK(arrivals >= 10);
    ++index;
  }
  move_to_share({cpus, cpus + 1});

  cpu_set_t after;
  REQUIRE(::sched_getaffinity(0, sizeof after, &after) == 0);
  CHECK(CPU_EQUAL(&before, &after));
}

}  // namespace ringrun::detail
