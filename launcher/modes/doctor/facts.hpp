// What doctor finds out, before any analysis.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/net/interfaces.hpp"

namespace ringrun::detail::doctor {

inline constexpr double kDefaultTestSeconds = 0.8;

struct RdmaPortFacts {
  std::string name;  // "mlx5_0 port 1"
  std::string state;
  bool active = false;
  bool chosen = false;  // the one that a job would use
  std::string link_layer;
  int mtu_bytes = 0;
  double bits_per_second = 0;
  std::vector<std::string> gids;
  std::int64_t retransmissions = -1;  // since its driver was loaded; -1 if it does not count them
};

struct HostFacts {
  std::string name;
  std::string error;  // why it could not be examined, in which case the rest is empty
  std::string version;
  std::vector<Interface> interfaces;
  std::vector<RdmaPortFacts> rdma_ports;
  std::string rdma_error;                // why none of its ports can be used
  std::int64_t locked_limit_bytes = -1;  // -1: no limit

  const Interface* interface_with(const std::string& address) const;
  const RdmaPortFacts* chosen_port() const;
};

// A path is one direction between two hosts, which are indices into Examination::hosts.
struct PathFacts {
  int from = 0;
  int to = 0;
  std::string error;  // why TCP could not be measured
  std::string from_address;
  std::string to_address;
  std::string silent_address;    // see PeerRoute
  int route_mtu_bytes = 0;       // what the sender's kernel believes
  int largest_packet_bytes = 0;  // the largest that arrived; 0 if UDP does not pass
  double rtt_us = 0;
  double bits_per_second = 0;           // of one stream
  double parallel_bits_per_second = 0;  // of several, tried only if one kept a CPU busy
  double cpu_percent = 0;               // at the busier end
  double variation_percent = 0;
  double retransmit_percent = 0;
  double lost_percent = 0;  // of datagrams on the idle path
  std::string rdma_error;
  double rdma_bits_per_second = 0;        // 0 if it was not tried
  std::int64_t rdma_retransmissions = 0;  // by the sender's port, meanwhile

  bool confirmed = false;  // a second measurement agreed with the first
};

struct Examination {
  std::vector<HostFacts> hosts;
  std::vector<PathFacts> paths;  // sorted

  // A path that is measured again keeps the best of each figure: noise only ever makes them worse.
  void add(const PathFacts& path);
  const PathFacts* find(int from, int to) const;
  // The lower of the two interfaces' speeds, or 0 if one is unknown.
  double link_bits_per_second(const PathFacts& path) const;
};

}  // namespace ringrun::detail::doctor
