#include "collectives/synthesis/network.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "base/error.hpp"
#include "collectives/tiles.hpp"

namespace ringrun::detail::synthesis {
namespace {

constexpr int kMostPaths = 16;
constexpr std::size_t kMostPathLinks = std::size_t{1} << 27;
// A latency above twice this is distance, which costs a rank nothing.
constexpr double kMostMessageUs = 50;

}  // namespace

// Finds the routes from one rank.
class Network::Search {
 public:
  Search(Network& network, const std::vector<std::vector<int>>& links_from, int source)
      : network_(network),
        source_(source),
        hops_(links_from.size(), -1),
        width_(links_from.size()),
        entries_(links_from.size()) {
    hops_[source] = 0;
    width_[source] = std::numeric_limits<double>::infinity();
    std::vector<int> queue{source};
    for (std::size_t next = 0; next < queue.size(); ++next) {
      for (const int id : links_from[queue[next]]) {
        const TopologyLink& link = network.links()[id];
        if (hops_[link.to] < 0) {
          hops_[link.to] = hops_[link.from] + 1;
          if (link.to >= network.ranks()) queue.push_back(link.to);
        }
        if (hops_[link.to] != hops_[link.from] + 1) continue;
        entries_[link.to].push_back(id);
        width_[link.to] = std::max(width_[link.to], width_through(link));
      }
    }
  }

  void record(int target) {
    if (hops_[target] <= 0) return;
    route_ = {.first = network_.path_links_.size(), .hops = hops_[target]};
    path_.resize(route_.hops);
    target_ = target;
    walk_back(target);
    network_.routes_[source_ * network_.ranks() + target] = route_;
    if (network_.path_links_.size() > kMostPathLinks) {
      throw Error(Fault::invalid_argument, "the topology's routes pass too many switches",
                  "describe a chain of switches as one link");
    }
  }

 private:
  double width_through(const TopologyLink& link) const {
    return std::min(width_[link.from], link.bytes_per_us);
  }

  void walk_back(int node) {
    if (node == source_) {
      network_.path_links_.insert(network_.path_links_.end(), path_.begin(), path_.end());
      ++route_.paths;
      return;
    }
    // Each pair starts at another entry, so that pairs with over kMostPaths together use all paths.
    const std::vector<int>& entries = entries_[node];
    for (std::size_t turn = 0; turn < entries.size() && route_.paths < kMostPaths; ++turn) {
      const int id = entries[(turn + source_ + target_) % entries.size()];
      const TopologyLink& link = network_.links()[id];
      if (width_through(link) < width_[target_]) continue;
      path_[hops_[link.from]] = id;
      walk_back(link.from);
    }
  }

  Network& network_;
  int source_;
  std::vector<int> hops_;
  std::vector<double> width_;
  std::vector<std::vector<int>> entries_;  // the last links of the shortest paths to each node
  int target_ = 0;
  Route route_;
  std::vector<int> path_;
};

Network::Network(Topology topology) : topology_(std::move(topology)), routes_(ranks() * ranks()) {
  const std::vector<std::vector<int>> links_from = topology_.outgoing_links();
  for (int source = 0; source < ranks(); ++source) {
    Search search(*this, links_from, source);
    for (int target = 0; target < ranks(); ++target) search.record(target);
  }
  std::map<std::pair<int, int>, int> by_ends;
  for (const TopologyLink& link : links())
    by_ends.try_emplace({link.from, link.to}, by_ends.size());
  for (const TopologyLink& link : links()) {
    const auto back = by_ends.find({link.to, link.from});
    receiving_ports_.push_back(back != by_ends.end() ? 2 * back->second
                                                     : 2 * int(receiving_ports_.size()) + 1);
  }
}

// Within a cluster, nearly all of a short message's time is spent in the hosts at its ends. Yet a
// host that fills its link both ways with the shortest tiles spends at most half a tile's time on
// one.
Network::Handling Network::handling(std::span<const int> path) const {
  double latency_us = 0;
  for (const int id : path) latency_us += links()[id].latency_us;
  const double bytes_per_us =
      std::max(links()[path.front()].bytes_per_us, links()[path.back()].bytes_per_us);
  const double inferred_us =
      std::min({latency_us / 2, double(kLeastLinkTileBytes) / bytes_per_us / 2, kMostMessageUs});
  return {{2 * path.front(), receiving_ports_[path.back()]},
          topology_.message_us.value_or(inferred_us)};
}

}  // namespace ringrun::detail::synthesis
