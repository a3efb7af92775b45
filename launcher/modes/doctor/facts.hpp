// What doctor finds out, before any analysis.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/net/interfaces.hpp"

namespace ringrun::detail::doctor {

inline constexpr double kDefaultTestSeconds = 0.8;
inline constexpr int kParallelStreams = 4;

struct RdmaPortFacts {
  std::string name;  // "mlx5_0 port 1"
  std::string state;
  bool active = false;
  bool chosen = false;  // a job would use it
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
  double copy_bits_per_second = 0;       // of one thread, within memory

  const Interface* interface_with(const std::string& address) const;
  const RdmaPortFacts* chosen_port() const;
};

struct RdmaPathFacts {
  std::string error;                 // of the hosts' first ports
  double bits_per_second = 0;        // of the slowest rail; 0 if it was not tried
  std::int64_t retransmissions = 0;  // by the sender's ports, meanwhile
  int rails = 0;                     // the pairs of ports that work
  std::string slowest_rail;
  std::string rail_error;  // of the first further pair that does not work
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
  double retransmit_percent = 0;  // of a stream that leaves the path room
  double lost_percent = 0;        // of datagrams on the idle path
  RdmaPathFacts rdma;

  bool confirmed = false;  // a second measurement agreed with the first
};

// The best that a host reached over TCP, with any peer.
struct HostRates {
  double send_bits_per_second = 0;
  double receive_bits_per_second = 0;
};

// The link through which a group of hosts reaches all others. Uplinks form a tree.
struct Uplink {
  static constexpr int kCore = -1;

  std::vector<int> hosts;  // sorted
  int parent = kCore;      // the next uplink on the way, which comes later in the list
  double out_bits_per_second = 0;
  double in_bits_per_second = 0;
  bool is_narrow = false;  // a load filled it; if none did, its rates are its hosts' sums
};

struct Examination {
  std::vector<HostFacts> hosts;
  std::vector<PathFacts> paths;  // sorted
  std::vector<Uplink> uplinks;

  // A path that is measured again keeps the best of each figure: noise only ever makes them worse.
  void add(const PathFacts& path);
  const PathFacts* find(int from, int to) const;
  // The lower of the two interfaces' speeds, or 0 if one is unknown.
  double link_bits_per_second(const PathFacts& path) const;

  double round_trip_us(int host, int other) const;  // the shorter of the two ways'
  std::vector<HostRates> host_rates() const;
  // These two give an index into `uplinks`, or Uplink::kCore if there is none.
  int lowest_uplink(int host) const { return meeting_point(host, host); }
  int meeting_point(int host, int other) const;  // the lowest that both are behind
  // What the path gets of its narrow uplinks if all hosts behind them send. Infinite with none.
  double fair_share_bits_per_second(const PathFacts& path) const;
};

}  // namespace ringrun::detail::doctor
