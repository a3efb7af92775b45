#include "collectives/synthesis/symmetry.hpp"

#include <map>
#include <optional>
#include <random>

#include "collectives/synthesis/partition.hpp"

namespace ringrun::detail::synthesis {
namespace {

using LinkIndex = std::map<std::pair<int, int>, int>;

enum VertexKind : std::uint8_t { kRank, kSwitch, kTwoWay, kTail, kHead, kMapsFrom, kMapsTo };

Permutation identity(int size) {
  Permutation result(size);
  std::iota(result.begin(), result.end(), 0);
  return result;
}

// First `inner`, then `outer`.
Permutation compose(const Permutation& outer, Permutation inner) {
  for (int& image : inner) image = outer[image];
  return inner;
}

Permutation power(Permutation base, int exponent) {
  Permutation result = identity(int(base.size()));
  for (; exponent > 0; exponent /= 2, base = compose(base, base)) {
    if (exponent % 2 == 1) result = compose(base, result);
  }
  return result;
}

LinkIndex index_links(const Topology& topology) {
  LinkIndex index;
  for (const TopologyLink& link : topology.links)
    index.try_emplace({link.from, link.to}, int(index.size()));
  return index;
}

// nauty knows neither directions nor edge colours, so each becomes coloured vertices.
void add_arrow(ColouredGraph& graph, int from, int to, ColouredGraph::Colour tail_colour,
               ColouredGraph::Colour head_colour) {
  const int tail = graph.add_vertex(tail_colour);
  const int head = graph.add_vertex(head_colour);
  graph.add_edge(from, tail);
  graph.add_edge(tail, head);
  graph.add_edge(head, to);
}

ColouredGraph graph_of(const Topology& topology) {
  ColouredGraph graph;
  for (int node = 0; node < topology.nodes(); ++node) {
    graph.add_vertex({double(node < topology.ranks ? kRank : kSwitch)});
  }
  const LinkIndex index = index_links(topology);
  for (const auto& [from, to, rate, latency] : topology.links) {
    const auto back = index.find({to, from});
    if (back == index.end() ||
        topology.links[back->second] != TopologyLink{to, from, rate, latency}) {
      add_arrow(graph, from, to, {kTail, rate, latency}, {kHead, rate, latency});
    } else if (from < to) {
      const int middle = graph.add_vertex({kTwoWay, rate, latency});
      graph.add_edge(from, middle);
      graph.add_edge(middle, to);
    }
  }
  return graph;
}

std::vector<int> rank_orbits(int ranks, const std::vector<Permutation>& generators) {
  Partition orbits(ranks);
  for (const Permutation& generator : generators) {
    for (int rank = 0; rank < ranks; ++rank) orbits.join(rank, generator[rank]);
  }
  return orbits.numbered();
}

Orbits orbits_of(const Topology& topology, const std::vector<Permutation>& generators) {
  const LinkIndex index = index_links(topology);
  Partition links(int(topology.links.size()));
  for (const Permutation& generator : generators) {
    for (const auto& [ends, id] : index) {
      const std::pair image{generator[ends.first], generator[ends.second]};
      if (image != ends) links.join(id, index.at(image));
    }
  }
  return {rank_orbits(topology.ranks, generators), links.numbered()};
}

Replication replication_of(std::vector<Permutation> elements, Orbits orbits) {
  const std::vector<int> leaders = set_leaders(orbits.of_rank);
  std::vector<int> leading_element(orbits.of_rank.size());
  for (int index = 0; index < int(elements.size()); ++index) {
    for (std::size_t rank = 0; rank < leading_element.size(); ++rank) {
      if (elements[index][rank] == leaders[orbits.of_rank[rank]]) leading_element[rank] = index;
    }
  }
  return {std::move(elements), std::move(orbits), std::move(leading_element)};
}

// Grows an abelian group a generator at a time. The next must commute with those before it, so it
// is drawn from their centralizer, which nauty finds once they are drawn into the graph as arrows.
class GroupSearch {
 public:
  GroupSearch(const Topology& topology, ColouredGraph graph, std::vector<Permutation> generators)
      : topology_(topology),
        graph_(std::move(graph)),
        centralizer_(std::move(generators)),
        elements_{identity(topology.ranks)} {}

  Replication run() {
    while (orbit_count(chosen_) > orbit_count(centralizer_) && extend()) {
    }
    return replication_of(std::move(elements_), orbits_of(topology_, chosen_));
  }

 private:
  static constexpr int kDraws = 4000;
  static constexpr std::size_t kTriesPerOrder = 5;
  static constexpr int kTries = 24;

  struct Extension {
    Permutation generator;
    int order;  // the factor by which the group grows
  };

  std::size_t orbit_count(const std::vector<Permutation>& generators) const {
    return set_sizes(rank_orbits(topology_.ranks, generators)).size();
  }

  // A power of `element` that cycles the present orbits in cycles of one length, if there is one.
  std::optional<Extension> free_power(Permutation element, const std::vector<int>& orbit_of,
                                      const std::vector<int>& leaders) const {
    std::vector<int> lengths;
    std::vector<bool> seen(leaders.size());
    for (int start = 0; start < int(leaders.size()); ++start) {
      int length = 0;
      for (int at = start; !seen[at]; at = orbit_of[element[leaders[at]]], ++length)
        seen[at] = true;
      if (length > 0) lengths.push_back(length);
    }
    int order = 0;
    for (const int length : lengths) order = std::gcd(order, length);
    // Raising to a power removes each prime that divides some lengths more often than others.
    for (std::size_t index = 0; index < lengths.size() && order > 1; ++index) {
      while (order > 1 && lengths[index] != order) {
        const int surplus = lengths[index] / order;
        element = power(std::move(element), surplus);
        order = 0;
        for (int& length : lengths) order = std::gcd(order, length /= std::gcd(length, surplus));
      }
    }
    if (order == 1 || std::ranges::count(lengths, order) != std::ssize(lengths)) return {};
    Permutation closed = power(element, order);
    closed.resize(topology_.ranks);
    if (std::ranges::find(elements_, closed) == elements_.end()) return {};
    return Extension{std::move(element), order};
  }

  // Random elements by product replacement.
  std::map<int, std::vector<Permutation>, std::greater<>> draw_extensions() {
    std::vector<Permutation> pool = centralizer_;
    while (pool.size() < 10) pool.push_back(centralizer_[pool.size() % centralizer_.size()]);
    const std::vector<int> orbit_of = rank_orbits(topology_.ranks, chosen_);
    const std::vector<int> leaders = set_leaders(orbit_of);
    std::map<int, std::vector<Permutation>, std::greater<>> by_order;
    Permutation element = identity(topology_.nodes());
    for (int draw = -30 * int(pool.size()); draw < kDraws; ++draw) {
      const std::size_t target = random_() % pool.size();
      const std::size_t factor = (target + 1 + random_() % (pool.size() - 1)) % pool.size();
      pool[target] = compose(pool[factor], std::move(pool[target]));
      element = compose(pool[target], std::move(element));
      if (draw < 0) continue;
      std::optional<Extension> found = free_power(element, orbit_of, leaders);
      if (!found) continue;
      std::vector<Permutation>& known = by_order[found->order];
      if (known.size() < kTriesPerOrder && std::ranges::count(known, found->generator) == 0) {
        known.push_back(std::move(found->generator));
      }
    }
    return by_order;
  }

  ColouredGraph with_arrows(const Permutation& generator) const {
    ColouredGraph graph = graph_;
    const auto number = double(chosen_.size());
    for (int rank = 0; rank < topology_.ranks; ++rank) {
      add_arrow(graph, rank, generator[rank], {kMapsFrom, number}, {kMapsTo, number});
    }
    return graph;
  }

  // Takes the generator whose centralizer has the fewest orbits, which no later one can merge.
  bool extend() {
    const std::size_t fewest_possible = orbit_count(centralizer_);
    std::optional<Extension> best;
    std::vector<Permutation> best_centralizer;
    int tries = 0;
    for (const auto& [order, generators] : draw_extensions()) {
      for (const Permutation& generator : generators) {
        if (++tries > kTries || (best && orbit_count(best_centralizer) == fewest_possible)) break;
        std::vector<Permutation> centralizer =
            with_arrows(generator).automorphisms(topology_.nodes()).generators;
        if (best && orbit_count(centralizer) >= orbit_count(best_centralizer)) continue;
        best = {generator, order};
        best_centralizer = std::move(centralizer);
      }
    }
    if (!best) return false;
    const std::size_t old_size = elements_.size();
    for (std::size_t index = 0; index < old_size * (best->order - 1); ++index) {
      elements_.push_back(compose(best->generator, elements_[index]));
    }
    graph_ = with_arrows(best->generator);
    chosen_.push_back(std::move(best->generator));
    centralizer_ = std::move(best_centralizer);
    return true;
  }

  const Topology& topology_;
  ColouredGraph graph_;
  std::vector<Permutation> centralizer_;
  std::vector<Permutation> chosen_;
  std::vector<Permutation> elements_;
  std::mt19937 random_{1};
};

}  // namespace

Symmetry find_symmetry(const Topology& topology) {
  ColouredGraph graph = graph_of(topology);
  const ColouredGraph::Automorphisms all = graph.automorphisms(topology.nodes());
  return {all.log10_order, orbits_of(topology, all.generators),
          GroupSearch(topology, std::move(graph), all.generators).run()};
}

Replication no_replication(const Topology& topology) {
  return replication_of({identity(topology.ranks)}, orbits_of(topology, {}));
}

}  // namespace ringrun::detail::synthesis
