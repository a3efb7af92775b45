// A topology with its routes. A send takes a path of fewest hops through switches alone, and of
// those the widest. Where several are as good, as over the spines of a Clos, messages take turns.
#pragma once

#include <span>
#include <vector>

#include "collectives/synthesis/topology.hpp"

namespace ringrun::detail::synthesis {

class Network {
 public:
  struct Route {
    std::size_t first = 0;
    int hops = 0;
    int paths = 0;  // 0 if one rank cannot send to the other directly
  };

  explicit Network(Topology topology);

  const Topology& topology() const { return topology_; }
  int ranks() const { return topology_.ranks; }
  const std::vector<TopologyLink>& links() const { return topology_.links; }

  const Route& route(int from, int to) const { return routes_[from * ranks() + to]; }
  // The links of one of the route's paths, in order.
  std::span<const int> path(const Route& route, int index) const {
    return {path_links_.data() + route.first + std::size_t(index) * route.hops,
            std::size_t(route.hops)};
  }

 private:
  class Search;

  Topology topology_;
  std::vector<Route> routes_;
  std::vector<int> path_links_;
};

}  // namespace ringrun::detail::synthesis
