#include "collectives/synthesis/packing.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <queue>

namespace ringrun::detail::synthesis {
namespace {

constexpr double kUnaffordable = std::numeric_limits<double>::infinity();
// A resource's penalty is its load, relative to the heaviest, squared this many times. The power
// starts low, so that early trees waste no capacity, and rises until the sum acts as a maximum.
constexpr std::array kSquarings{1, 2, 3, 3, 4, 4, 5, 5, 6, 6};
constexpr int kVisitsPerArc = 4;

class TreePacker {
 public:
  TreePacker(const Demand& demand, Packing style)
      : demand_(demand),
        quotient_(demand.quotient),
        style_(style),
        ranks_(quotient_.ranks()),
        loads_(quotient_.resources()),
        prices_(quotient_.resources()) {}

  Forest run(int chunks, Budget& budget) {
    Forest forest{"tree packing", chunks};
    for (const int root : demand_.roots) {
      for (int chunk = 0; chunk < chunks; ++chunk) {
        calibrate(kSquarings[0]);
        forest.trees.push_back(grow(root));
      }
    }
    Forest best = forest;
    double least = heaviest(loads_);
    for (const int squarings : kSquarings) {
      for (Tree& tree : forest.trees) {
        if (budget.out_of_time()) return best;
        calibrate(style_ == Packing::shallow ? std::min(squarings, 2) : squarings);
        regrow(tree);
        reparent(tree);
      }
      if (heaviest(loads_) > least * (1 + 1e-9)) continue;
      least = heaviest(loads_);
      best = forest;
    }
    return best;
  }

 private:
  double penalty(double load) const {
    double value = std::clamp(load / reference_, 1e-3, 1e3);
    for (int round = 0; round < squarings_; ++round) value *= value;
    return value;
  }

  void reprice(int resource) {
    const double load = loads_[resource];
    prices_[resource] = penalty(load + quotient_.us_per_byte(resource)) - penalty(load);
  }

  void calibrate(int squarings) {
    squarings_ = squarings;
    const int busiest = int(std::ranges::max_element(loads_) - loads_.begin());
    const double message = quotient_.us_per_byte(busiest);
    reference_ = std::max(loads_[busiest], message);
    // A level of depth costs a part of what the last message on the busiest link does.
    const double last_message = 1 - penalty(reference_ - message);
    level_price_ = last_message * (style_ == Packing::shallow ? 1 : 0.01);
    reprice_all();
  }

  // Returns by how much the total penalty rose.
  double add(const Arc& arc, double messages) {
    double rise = 0;
    for (const Use& use : arc.uses) rise -= penalty(loads_[use.resource]);
    add_arc_load(quotient_, arc, messages, loads_);
    for (const Use& use : arc.uses) {
      rise += penalty(loads_[use.resource]);
      reprice(use.resource);
    }
    return rise;
  }

  // Adds `messages` to the arc, and in a personalized tree to its whole path from the root.
  // Returns the rise in penalty.
  double attach(const Tree& tree, const Arc& arc, double messages) {
    double rise = add(arc, messages);
    for (int at = arc.from; demand_.personalized && at != tree.root; at = tree.parent[at]) {
      rise += add(*quotient_.arc(tree.parent[at], at), messages);
    }
    return rise;
  }

  double price(const Arc& arc) const {
    double sum = 0;
    for (const Use& use : arc.uses) sum += use.share * prices_[use.resource];
    return sum;
  }

  double cost_via(const Tree& tree, const Arc& arc) const {
    if (style_ == Packing::shortest && distance_[arc.from] >= distance_[arc.to]) {
      return kUnaffordable;
    }
    double sum = price(arc) + level_price_ * depth_[arc.from];
    for (int at = arc.from; demand_.personalized && at != tree.root; at = tree.parent[at]) {
      sum += price(*quotient_.arc(tree.parent[at], at));
    }
    return sum;
  }

  // The cheapest arc from a rank that may be a parent.
  const Arc* cheapest_into(const Tree& tree, int rank) const {
    const Arc* best = nullptr;
    double least = kUnaffordable;
    for (const Arc* arc : quotient_.arcs_into(rank)) {
      if (depth_[arc->from] < 0) continue;
      const double cost = cost_via(tree, *arc);
      if (cost >= least) continue;
      least = cost;
      best = arc;
    }
    return best;
  }

  // Prim's algorithm, or Dijkstra's for a personalized tree, under prices that rise as it goes.
  Tree grow(int root) {
    Tree tree{root, std::vector<int>(ranks_, -1)};
    if (style_ == Packing::shortest) distance_ = quotient_.distances(root);
    depth_.assign(ranks_, -1);
    depth_[root] = 0;
    // Every rank must be entered somehow, so only what an arc costs above the cheapest counts.
    std::vector<double> floor(ranks_, demand_.personalized ? 0 : kUnaffordable);
    for (int rank = 0; rank < ranks_ && !demand_.personalized; ++rank) {
      for (const Arc* arc : quotient_.arcs_into(rank))
        floor[rank] = std::min(floor[rank], price(*arc));
    }
    std::vector<double> least(ranks_, kUnaffordable);
    using Entry = std::pair<double, int>;  // the rank is counted from the root, so that ties rotate
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
    for (int rank = root;;) {
      for (const Arc* arc : quotient_.arcs_from(rank)) {
        if (depth_[arc->to] >= 0) continue;
        const double cost = cost_via(tree, *arc);
        if (cost >= least[arc->to]) continue;
        least[arc->to] = cost;
        queue.emplace(cost - floor[arc->to], (arc->to - root + ranks_) % ranks_);
      }
      for (; depth_[rank] >= 0; queue.pop()) {
        if (queue.empty()) return tree;
        rank = (root + queue.top().second) % ranks_;
      }
      const Arc& arc = *cheapest_into(tree, rank);
      tree.parent[rank] = arc.from;
      depth_[rank] = depth_[arc.from] + 1;
      attach(tree, arc, 1);
    }
  }

  double total_cost(const Tree& tree) const {
    const std::vector<int> depths = tree.depths();
    double sum = level_price_ * std::accumulate(depths.begin(), depths.end(), 0.0);
    for (const double load : loads_) sum += penalty(load);
    return sum;
  }

  void reprice_all() {
    for (int resource = 0; resource < quotient_.resources(); ++resource) reprice(resource);
  }

  // Can move a whole branch, such as the one entry into a host, which reparent() cannot.
  void regrow(Tree& tree) {
    const double before = total_cost(tree);
    const Loads old_loads = loads_;
    add_tree_load(demand_, tree, -1, loads_);
    reprice_all();
    Tree fresh = grow(tree.root);
    if (total_cost(fresh) <= before) {
      tree = std::move(fresh);
    } else {
      loads_ = old_loads;
      reprice_all();
    }
  }

  // Gives each rank, with its subtree, the cheapest parent outside that subtree.
  void reparent(Tree& tree) {
    std::vector<std::vector<int>> children(ranks_);
    for (int rank = 0; rank < ranks_; ++rank) {
      if (rank != tree.root) children[tree.parent[rank]].push_back(rank);
    }
    depth_ = tree.depths();
    std::vector<int> subtree;
    for (int rank = 0; rank < ranks_; ++rank) {
      if (rank == tree.root) continue;
      subtree = {rank};
      for (std::size_t next = 0; next < subtree.size(); ++next) {
        depth_[subtree[next]] = -1;
        for (const int child : children[subtree[next]]) subtree.push_back(child);
      }
      const Arc& old = *quotient_.arc(tree.parent[rank], rank);
      if (const Arc* arc = better_arc(tree, old, double(subtree.size()))) {
        std::erase(children[old.from], rank);
        children[arc->from].push_back(rank);
        tree.parent[rank] = arc->from;
      }
      for (const int member : subtree) depth_[member] = depth_[tree.parent[member]] + 1;
    }
  }

  // Moves the load too. Null if the old arc stays.
  const Arc* better_arc(const Tree& tree, const Arc& old, double subtree_size) {
    const double messages = demand_.personalized ? subtree_size : 1;
    const double saved = -attach(tree, old, -messages);
    const Arc& arc = *cheapest_into(tree, old.to);
    const double spent = attach(tree, arc, messages);
    const double deeper = level_price_ * subtree_size * (depth_[arc.from] - depth_[old.from]);
    if (&arc == &old) return nullptr;
    if (spent + deeper < saved * (1 - 1e-9)) return &arc;
    attach(tree, arc, -messages);
    attach(tree, old, messages);
    return nullptr;
  }

  const Demand& demand_;
  const Quotient& quotient_;
  Packing style_;
  int ranks_;
  Loads loads_;
  std::vector<double> prices_;  // of one more message on each resource
  int squarings_ = 1;
  double reference_ = 1;
  double level_price_ = 0;

  // Of the current tree.
  std::vector<int> depth_;  // -1 for a rank that cannot be a parent
  std::vector<int> distance_;
};

}  // namespace

std::int64_t packing_cost(const Demand& demand, int chunks) {
  // Heap work and repricing, in the time of an arc's visit.
  const Quotient& quotient = demand.quotient;
  const std::int64_t per_tree = kVisitsPerArc * std::int64_t(quotient.arc_count()) +
                                10 * quotient.resources() + 100 * quotient.ranks();
  return std::ssize(kSquarings) * std::ssize(demand.roots) * chunks * per_tree *
         (demand.personalized ? 3 : 1);
}

Forest pack_trees(const Demand& demand, int chunks, Packing style, Budget& budget) {
  budget.arc_visits -= packing_cost(demand, chunks);
  return TreePacker(demand, style).run(chunks, budget);
}

}  // namespace ringrun::detail::synthesis
