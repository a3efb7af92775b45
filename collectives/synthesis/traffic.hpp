// What a schedule asks of the links, whatever its timing.
#pragma once

#include <cstdint>

#include "collectives/schedule.hpp"
#include "collectives/synthesis/network.hpp"
#include "collectives/synthesis/symmetry.hpp"

namespace ringrun::detail::synthesis {

// For each orbit of links, how long one byte and its images keep each of them busy.
std::vector<double> orbit_us_per_byte(const Network& network, const Replication& replication);

class Traffic {
 public:
  // Both must outlive this.
  Traffic(const Network& network, const Replication& replication);

  // Adds the sends of a leader, with their images. Returns false if one has no route.
  bool add(int rank, const RankSchedule& schedule);

  std::int64_t messages() const { return messages_; }  // without the images
  // How long the busiest link takes for each byte of a chunk.
  double busiest_us_per_byte() const { return busiest_us_per_byte_; }

 private:
  const Network& network_;
  const std::vector<int>& orbit_of_;
  std::vector<double> us_per_byte_;
  std::vector<double> loads_;
  std::int64_t messages_ = 0;
  double busiest_us_per_byte_ = 0;
};

}  // namespace ringrun::detail::synthesis
