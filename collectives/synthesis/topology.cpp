#include "collectives/synthesis/topology.hpp"

#include <fmt/format.h>

#include <set>
#include <tuple>

#include "base/text.hpp"

namespace ringrun::detail::synthesis {

std::string Topology::node_name(int node) const {
  return node < ranks ? fmt::format("rank {}", node) : "switch " + quote(switches[node - ranks]);
}

std::vector<std::vector<int>> Topology::outgoing_links() const {
  std::vector<std::vector<int>> outgoing(nodes());
  for (int id = 0; id < int(links.size()); ++id) outgoing[links[id].from].push_back(id);
  return outgoing;
}

Topology reversed(Topology topology) {
  for (TopologyLink& link : topology.links) std::swap(link.from, link.to);
  return topology;
}

bool is_two_way(const Topology& topology) {
  std::set<std::tuple<int, int, double, double>> forward;
  std::set<std::tuple<int, int, double, double>> backward;
  for (const TopologyLink& link : topology.links) {
    forward.emplace(link.from, link.to, link.bytes_per_us, link.latency_us);
    backward.emplace(link.to, link.from, link.bytes_per_us, link.latency_us);
  }
  return forward == backward;
}

}  // namespace ringrun::detail::synthesis
