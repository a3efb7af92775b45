// The network as one rank of each orbit sees it, when all that it does is replicated.
//
// An *arc* is a route between two ranks. A *resource* is an orbit of links: one send over an arc,
// with its images, keeps each link of the orbits on its route busy for the same time.
#pragma once

#include <limits>
#include <span>
#include <vector>

#include "collectives/synthesis/network.hpp"
#include "collectives/synthesis/symmetry.hpp"

namespace ringrun::detail::synthesis {

struct Use {
  int resource;
  float share;  // of the message; below 1 where the route has several paths

  friend bool operator==(const Use&, const Use&) = default;
  friend bool operator<(const Use& a, const Use& b) {
    return a.resource != b.resource ? a.resource < b.resource : a.share < b.share;
  }
};

struct Arc {
  int from;
  int to;
  int dimension;  // arcs with the same hops, width and latency; 0 has the widest
  std::span<const Use> uses;
  double us_per_byte;
  double latency_us;
  Network::Handling handling;  // with orbits of ports
};

class Quotient {
 public:
  // Both must outlive this.
  Quotient(const Network& network, const Replication& replication,
           double message_bytes = std::numeric_limits<double>::infinity());
  Quotient(const Quotient&) = delete;
  Quotient& operator=(const Quotient&) = delete;

  int ranks() const { return ranks_; }
  const std::vector<Permutation>& images() const { return replication_.elements; }
  const Replication& replication() const { return replication_; }
  std::vector<int> representatives() const;

  int resources() const { return int(us_per_byte_.size()); }
  // What the search goes by: the time on the link, or, if that is more for messages of the given
  // size, the time in which its port handles one each way.
  double us_per_byte(int resource) const { return us_per_byte_[resource]; }
  double link_us_per_byte(int resource) const { return link_us_per_byte_[resource]; }

  int dimensions() const { return dimensions_; }
  // For each rank, its group: the ranks that arcs of this dimension connect it with.
  std::vector<int> groups(int dimension) const;

  std::size_t arc_count() const { return arcs_.size(); }
  const Arc* arc(int from, int to) const { return by_ends_[from * ranks_ + to]; }  // may be null
  // Each rank's lists start with the rank after it, so that equal choices rotate.
  const std::vector<const Arc*>& arcs_from(int rank) const { return from_[rank]; }
  const std::vector<const Arc*>& arcs_into(int rank) const { return into_[rank]; }

  // For each rank, the fewest sends that reach it.
  std::vector<int> distances(int root) const;

 private:
  void add_arcs(const Network& network, double message_bytes);

  const Replication& replication_;
  int ranks_;
  int dimensions_ = 0;
  std::vector<double> link_us_per_byte_;
  std::vector<double> us_per_byte_;
  std::vector<Use> uses_;
  std::vector<Arc> arcs_;
  std::vector<const Arc*> by_ends_;
  std::vector<std::vector<const Arc*>> from_;
  std::vector<std::vector<const Arc*>> into_;
};

}  // namespace ringrun::detail::synthesis
