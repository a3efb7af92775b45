// A network as its file describes it. Times are in microseconds throughout the synthesizer.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringrun::detail::synthesis {

inline constexpr int kMaxRanks = 1024;
inline constexpr int kMaxSwitches = 4096;
inline constexpr int kMaxLinks = 1 << 17;  // each direction counts
inline constexpr std::size_t kMaxTopologyBytes = std::size_t{16} << 20;

// One direction of a link. Nodes are the ranks and then the switches.
struct TopologyLink {
  int from = 0;
  int to = 0;
  double bytes_per_us = 0;
  double latency_us = 0;

  friend bool operator==(const TopologyLink&, const TopologyLink&) = default;
};

struct Topology {
  int ranks = 0;
  std::vector<std::string> switches;
  std::vector<TopologyLink> links;  // at most one from a node to another
  // What a rank spends on each message that it sends or receives. If unset, Network infers it.
  std::optional<double> message_us;

  int nodes() const { return ranks + int(switches.size()); }
  // For each node, the numbers of the links that leave it.
  std::vector<std::vector<int>> outgoing_links() const;
  std::string node_name(int node) const;  // "rank 3", "switch 'leaf0'"
};

// Reads the graph or the short form. Throws Fault::invalid_argument with `file` and the place,
// also if some rank cannot reach another.
Topology parse_topology(std::string_view text, const std::string& file);

// Links keep their numbers.
Topology reversed(Topology topology);
// Whether every link has an equal one in the other direction.
bool is_two_way(const Topology& topology);

}  // namespace ringrun::detail::synthesis
