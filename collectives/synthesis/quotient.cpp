#include "collectives/synthesis/quotient.hpp"

#include <map>
#include <tuple>

#include "collectives/synthesis/partition.hpp"
#include "collectives/synthesis/traffic.hpp"

namespace ringrun::detail::synthesis {

Quotient::Quotient(const Network& network, const Replication& replication, double message_bytes)
    : replication_(replication),
      ranks_(network.ranks()),
      link_us_per_byte_(orbit_us_per_byte(network, replication)),
      us_per_byte_(link_us_per_byte_),
      by_ends_(ranks_ * ranks_),
      from_(ranks_),
      into_(ranks_) {
  add_arcs(network, message_bytes);
  for (const Arc& each : arcs_) by_ends_[each.from * ranks_ + each.to] = &each;
  for (int rank = 0; rank < ranks_; ++rank) {
    for (int offset = 1; offset < ranks_; ++offset) {
      const int other = (rank + offset) % ranks_;
      if (arc(rank, other) != nullptr) from_[rank].push_back(arc(rank, other));
      if (arc(other, rank) != nullptr) into_[rank].push_back(arc(other, rank));
    }
  }
}

void Quotient::add_arcs(const Network& network, double message_bytes) {
  const auto traits = [&](const Arc& each) {
    return std::tuple{each.us_per_byte, network.route(each.from, each.to).hops, each.latency_us};
  };
  std::map<std::tuple<double, int, double>, int> dimension_of;
  std::vector<std::size_t> first_use{0};
  for (int from = 0; from < ranks_; ++from) {
    for (int to = 0; to < ranks_; ++to) {
      const Network::Route& route = network.route(from, to);
      if (route.paths == 0) continue;
      Arc& added = arcs_.emplace_back(Arc{from, to});
      added.handling = network.handling(network.path(route, 0));
      for (int& port : added.handling.ports) port = replication_.orbits.of_port(port);
      std::map<int, int> passes;
      for (int path = 0; path < route.paths; ++path) {
        const std::span<const int> links = network.path(route, path);
        for (const int end : {links.front(), links.back()}) {
          double& cost = us_per_byte_[replication_.orbits.of_link[end]];
          cost = std::max(cost, 2 * added.handling.time_us / std::max(message_bytes, 1.0));
        }
        double latency_us = 0;
        for (const int id : links) {
          ++passes[replication_.orbits.of_link[id]];
          latency_us += network.links()[id].latency_us;
          added.us_per_byte = std::max(added.us_per_byte, 1 / network.links()[id].bytes_per_us);
        }
        added.latency_us = std::max(added.latency_us, latency_us);
      }
      for (const auto& [resource, count] : passes) {
        uses_.push_back({resource, float(count) / float(route.paths)});
      }
      first_use.push_back(uses_.size());
      dimension_of[traits(added)];
    }
  }
  for (auto& entry : dimension_of) entry.second = dimensions_++;
  for (std::size_t index = 0; index < arcs_.size(); ++index) {
    arcs_[index].uses = {uses_.data() + first_use[index], uses_.data() + first_use[index + 1]};
    arcs_[index].dimension = dimension_of[traits(arcs_[index])];
  }
}

std::vector<int> Quotient::representatives() const {
  return set_leaders(replication_.orbits.of_rank);
}

std::vector<int> Quotient::groups(int dimension) const {
  Partition partition(ranks_);
  for (const Arc& each : arcs_) {
    if (each.dimension == dimension) partition.join(each.from, each.to);
  }
  return partition.numbered();
}

std::vector<int> Quotient::distances(int root) const {
  std::vector<int> distance(ranks_, -1);
  distance[root] = 0;
  std::vector<int> queue{root};
  for (std::size_t next = 0; next < queue.size() && int(queue.size()) < ranks_; ++next) {
    for (const Arc* out : from_[queue[next]]) {
      if (distance[out->to] >= 0) continue;
      distance[out->to] = distance[out->from] + 1;
      queue.push_back(out->to);
    }
  }
  return distance;
}

}  // namespace ringrun::detail::synthesis
