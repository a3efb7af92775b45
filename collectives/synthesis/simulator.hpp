// Predicts a schedule's time.
//
// A link carries one message at a time, first come first served, for its size over the link's rate,
// and delays it by the link's latency. A switch passes a message on as its head arrives. A send
// ends when its last byte has left the first link, and a receive when that byte has arrived. The
// ports at both ends handle one message at a time; that is a part of the latency, so it delays only
// a message that finds a port busy. Lanes run tile by tile as in the executor. Copying and reducing
// take no time.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "collectives/schedule.hpp"
#include "collectives/synthesis/network.hpp"
#include "collectives/synthesis/symmetry.hpp"

namespace ringrun::detail::synthesis {

inline constexpr double kTileBytes = 256 * 1024;

struct Tiling {
  std::int64_t tiles;
  double tile_bytes;
};

Tiling tile_chunk(double chunk_bytes, double most_tile_bytes = kTileBytes);

struct SimulationOptions {
  // Past this many messages, or 16 tiles if that is more, further tiles are taken to follow at the
  // steady pace of the simulated ones.
  std::int64_t most_messages = 30'000;
  // If one link alone needs longer than this, nothing is simulated.
  double give_up_us = std::numeric_limits<double>::infinity();
  double sample_us = 0;  // if not 0, link use is recorded in intervals of this length
  // Symmetries that the schedule has, if any. Only the leaders are then simulated.
  const Replication* replication = nullptr;
};

struct Prediction {
  double time_us = 0;
  std::int64_t tiles = 0;
  std::int64_t simulated_tiles = 0;
  double simulated_us = 0;
  std::int64_t simulated_messages = 0;
  std::vector<std::vector<float>> link_use;  // [link][interval], from 0 to 1
};

// The schedule is correct and uses links only. Nothing if it sends where the network has no route,
// or cannot beat `give_up_us`.
std::optional<Prediction> simulate(const Network& network, const Schedule& schedule,
                                   double block_bytes, const SimulationOptions& options = {});

}  // namespace ringrun::detail::synthesis
