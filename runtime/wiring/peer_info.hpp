// What a rank tells all others at start-up, so that each pair can choose its transport.
#pragma once

#include <cstdint>

#include "collectives/locality.hpp"
#include "runtime/options/options.hpp"
#include "runtime/wiring/cpus.hpp"
#include "transport/verbs/standing.hpp"

namespace ringrun::detail {

struct PeerInfo {
  TransportKind transport = TransportKind::automatic;
  Protocol protocol = Protocol::automatic;
  RdmaStanding rdma = RdmaStanding::none;
  std::uint8_t padding = 0;  // named, so that equal infos have equal bytes
  Locality locality;
  std::uint64_t machine = 0;     // equal for ranks that run on one kernel
  std::uint64_t shm_domain = 0;  // equal if they also share a network and a user
  std::uint64_t doorbell_name = 0;
  std::uint64_t doorbell_password = 0;
  CpuSet cpus;

  // All but RDMA, the doorbell and the locality.
  static PeerInfo of_this_process(const Options& options);
};

}  // namespace ringrun::detail
