#include "collectives/synthesis/traffic.hpp"

#include "collectives/synthesis/partition.hpp"
#include "collectives/verifier/step_graph.hpp"

namespace ringrun::detail::synthesis {

std::vector<double> orbit_us_per_byte(const Network& network, const Replication& replication) {
  const std::vector<int>& orbit_of = replication.orbits.of_link;
  const std::vector<int> sizes = set_sizes(orbit_of);
  std::vector<double> us_per_byte;
  for (const int link : set_leaders(orbit_of)) {
    const double images_per_link = double(replication.elements.size()) / sizes[orbit_of[link]];
    us_per_byte.push_back(images_per_link / network.links()[link].bytes_per_us);
  }
  return us_per_byte;
}

Traffic::Traffic(const Network& network, const Replication& replication)
    : network_(network),
      orbit_of_(replication.orbits.of_link),
      us_per_byte_(orbit_us_per_byte(network, replication)),
      loads_(us_per_byte_.size()) {}

bool Traffic::add(int rank, const RankSchedule& schedule) {
  for (const Lane& lane : schedule.lanes) {
    for (const Step& step : lane) {
      const Operand* link = find_link(step.sinks);
      if (link == nullptr) continue;
      const Network::Route& route = network_.route(rank, link->peer);
      if (route.paths == 0) return false;
      ++messages_;
      for (int path = 0; path < route.paths; ++path) {
        for (const int id : network_.path(route, path)) {
          const int orbit = orbit_of_[id];
          loads_[orbit] += step.chunks * us_per_byte_[orbit] / route.paths;
          busiest_us_per_byte_ = std::max(busiest_us_per_byte_, loads_[orbit]);
        }
      }
    }
  }
  return true;
}

}  // namespace ringrun::detail::synthesis
