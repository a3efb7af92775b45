#include "collectives/synthesis/bounds.hpp"

#include <cmath>
#include <limits>
#include <queue>

#include "collectives/synthesis/max_flow.hpp"
#include "collectives/synthesis/partition.hpp"

namespace ringrun::detail::synthesis {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The topology's links as a flow network, with one extra node for use as a source.
MaxFlow flow_network(const Topology& topology) {
  MaxFlow flow(topology.nodes() + 1);
  for (const TopologyLink& link : topology.links)
    flow.add_edge(link.from, link.to, link.bytes_per_us);
  return flow;
}

class ShortestPaths {
 public:
  explicit ShortestPaths(const Topology& topology)
      : topology_(topology), links_from_(topology.outgoing_links()) {}

  template <typename Length>
  void run(int source, Length length_of_link) {
    distance.assign(topology_.nodes(), kInfinity);
    last_link.assign(topology_.nodes(), -1);
    order.clear();
    std::priority_queue<std::pair<double, int>> queue;
    distance[source] = 0;
    for (queue.emplace(0, source); !queue.empty();) {
      const auto [negated, node] = queue.top();
      queue.pop();
      if (-negated > distance[node]) continue;
      order.push_back(node);
      for (const int id : links_from_[node]) {
        const int next = topology_.links[id].to;
        const double through = distance[node] + length_of_link(id);
        if (through >= distance[next]) continue;
        distance[next] = through;
        last_link[next] = id;
        queue.emplace(-through, next);
      }
    }
  }

  std::vector<double> distance;
  std::vector<int> last_link;
  std::vector<int> order;  // nearest first

 private:
  const Topology& topology_;
  std::vector<std::vector<int>> links_from_;
};

double farthest_us(const Topology& topology, const std::vector<int>& sources) {
  ShortestPaths paths(topology);
  double farthest = 0;
  for (const int source : sources) {
    paths.run(source, [&](int id) { return topology.links[id].latency_us; });
    for (int rank = 0; rank < topology.ranks; ++rank) {
      farthest = std::max(farthest, paths.distance[rank]);
    }
  }
  return farthest;
}

double total_rate_from(const Topology& topology, const auto& inside) {
  double rate = 0;
  for (const TopologyLink& link : topology.links) {
    if (inside(link.from) && !inside(link.to)) rate += link.bytes_per_us;
  }
  return rate;
}

// The highest rate at which every rank's block can reach all others. The blocks of a set of ranks
// must cross the cut around it. A maximum flow with every rank fed at a trial rate finds any cut
// that allows less, and that cut's rate is the next trial.
double gathering_rate(const Topology& topology, const std::vector<int>& sinks) {
  const int feeder = topology.nodes();
  double rate = total_rate_from(topology, [](int node) { return node == 0; });
  for (std::size_t next = 0; next < sinks.size();) {
    MaxFlow flow = flow_network(topology);
    for (int rank = 0; rank < topology.ranks; ++rank) flow.add_edge(feeder, rank, rate);
    flow.run(feeder, sinks[next]);
    const auto inside = [&flow](int node) { return flow.on_source_side(node); };
    int ranks_inside = 0;
    for (int rank = 0; rank < topology.ranks; ++rank) ranks_inside += inside(rank);
    const double allowed = total_rate_from(topology, inside) / std::max(ranks_inside, 1);
    if (ranks_inside > 0 && allowed < rate * (1 - 1e-9)) {
      rate = allowed;
    } else {
      ++next;
    }
  }
  return rate;
}

double narrowest_cut_from(const Topology& topology, int source) {
  const MaxFlow network = flow_network(topology);
  double rate = kInfinity;
  for (int rank = 0; rank < topology.ranks; ++rank) {
    if (rank != source) rate = std::min(rate, MaxFlow(network).run(source, rank));
  }
  return rate;
}

// All data must cross each cut both ways. Each element also takes at least 2(n - 1) sends, which
// is the known bound for gossiping among n nodes by one-way messages.
double all_reduce_us_per_byte(const Topology& topology) {
  double rate_from_ranks = 0;
  for (const TopologyLink& link : topology.links) {
    if (link.from < topology.ranks) rate_from_ranks += link.bytes_per_us;
  }
  return std::max({1 / narrowest_cut_from(topology, 0),
                   1 / narrowest_cut_from(reversed(topology), 0),
                   2 * (topology.ranks - 1) / rate_from_ranks});
}

// The dual of multi-commodity flow: for any link weights, the weighted length of all shortest paths
// bounds the time. Multiplicative updates, by congestion, approach the tightest such bound.
double all_to_all_us_per_byte(const Topology& topology, const Orbits& orbits) {
  const std::vector<int> sources = set_leaders(orbits.of_rank);
  const std::vector<int> ranks_like = set_sizes(orbits.of_rank);
  std::vector<double> capacity(set_sizes(orbits.of_link).size());
  for (std::size_t id = 0; id < topology.links.size(); ++id) {
    capacity[orbits.of_link[id]] += topology.links[id].bytes_per_us;
  }
  std::vector<double> weight(capacity.size(), 1);
  const auto rounds =
      int(std::clamp<std::size_t>(100'000'000 / (sources.size() * topology.links.size()), 1, 1000));
  ShortestPaths paths(topology);
  double best = 0;
  for (int round = 0; round < rounds; ++round) {
    std::vector<double> congestion(capacity.size());
    for (std::size_t index = 0; index < sources.size(); ++index) {
      paths.run(sources[index],
                [&](int id) { return weight[orbits.of_link[id]] / capacity[orbits.of_link[id]]; });
      std::vector<int> blocks(topology.nodes());
      for (auto node = paths.order.rbegin(); *node != sources[index]; ++node) {
        const int id = paths.last_link[*node];
        blocks[*node] += *node < topology.ranks;
        blocks[topology.links[id].from] += blocks[*node];
        congestion[orbits.of_link[id]] +=
            blocks[*node] * ranks_like[index] / capacity[orbits.of_link[id]];
      }
    }
    const double total = std::accumulate(weight.begin(), weight.end(), 0.0);
    best = std::max(
        best, std::inner_product(weight.begin(), weight.end(), congestion.begin(), 0.0) / total);
    const double step = 2 / std::sqrt(round + 1.0) / std::ranges::max(congestion);
    for (std::size_t at = 0; at < weight.size(); ++at) {
      weight[at] *= std::exp(step * congestion[at]) / total;
    }
  }
  // A rank's own blocks must leave it, and those for it must enter.
  for (const Topology& way : {topology, reversed(topology)}) {
    for (const int rank : sources) {
      const double rate = total_rate_from(way, [rank](int node) { return node == rank; });
      best = std::max(best, (topology.ranks - 1) / rate);
    }
  }
  return best;
}

}  // namespace

double lower_bound_us(const Topology& topology, const Orbits& orbits, Collective collective,
                      int root, double block_bytes) {
  if (topology.ranks == 1) return 0;
  std::vector<int> ranks = set_leaders(orbits.of_rank);
  double us_per_byte = 0;
  switch (collective) {
    case Collective::all_gather: us_per_byte = 1 / gathering_rate(topology, ranks); break;
    case Collective::reduce_scatter:
      us_per_byte = 1 / gathering_rate(reversed(topology), ranks);
      break;
    case Collective::all_reduce: us_per_byte = all_reduce_us_per_byte(topology); break;
    case Collective::all_to_all: us_per_byte = all_to_all_us_per_byte(topology, orbits); break;
    default: us_per_byte = 1 / narrowest_cut_from(topology, root); ranks = {root};
  }
  return std::max(us_per_byte * block_bytes, farthest_us(topology, ranks));
}

}  // namespace ringrun::detail::synthesis
