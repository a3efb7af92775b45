#pragma once

#include <cstdint>

namespace ringrun::detail {

// How many ranks of a host meet at one level. With no more than these, locality does not matter.
inline constexpr int kHostFanIn = 8;

// The parts of its host that a rank is bound within. Only equality of the numbers means anything.
struct Locality {
  static constexpr std::int16_t kUnbound = -1;  // the rank may move between several
  // A daemon gives this to each rank that it binds, as "NUMA_NODE,L3_CACHE".
  static constexpr const char* kVariable = "RINGRUN_LOCALITY";

  std::int16_t numa_node = kUnbound;
  std::int16_t l3_cache = kUnbound;

  friend bool operator==(const Locality&, const Locality&) = default;
};

}  // namespace ringrun::detail
