// A topology with its routes. A send takes a path of fewest hops through switches alone, and of
// those the widest. Where several are as good, as over the spines of a Clos, messages take turns.
#pragma once

#include <array>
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

  // What a message costs the ranks at its ends. Each of a rank's *ports*, a link with its reverse,
  // handles one message at a time. Port 2i sends on link i; 2i + 1 receives from a one-way link i.
  struct Handling {
    std::array<int, 2> ports;  // the sender's and the receiver's
    double time_us;            // at each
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
  Handling handling(std::span<const int> path) const;

 private:
  class Search;

  Topology topology_;
  std::vector<Route> routes_;
  std::vector<int> path_links_;
  std::vector<int> receiving_ports_;  // of each link
};

}  // namespace ringrun::detail::synthesis
