// A file is refused, or gives a network in which every rank has someone to send to.
#include <cstdint>
#include <cstdlib>

#include "base/error.hpp"
#include "collectives/synthesis/network.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ringrun::detail;
  constexpr int kMostNodesToRoute = 64;
  try {
    const synthesis::Topology topology =
        synthesis::parse_topology({reinterpret_cast<const char*>(data), size}, "fuzzed");
    if (topology.ranks == 1 || topology.nodes() > kMostNodesToRoute) return 0;
    const synthesis::Network network(topology);
    for (int from = 0; from < network.ranks(); ++from) {
      int paths = 0;
      for (int to = 0; to < network.ranks(); ++to) paths += network.route(from, to).paths;
      if (paths == 0) std::abort();
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::invalid_argument) std::abort();
  }
  return 0;
}
