#include "collectives/synthesis/sketches.hpp"

#include <algorithm>
#include <limits>
#include <set>
#include <tuple>

#include "collectives/synthesis/balancing.hpp"
#include "collectives/synthesis/partition.hpp"

namespace ringrun::detail::synthesis {
namespace {

constexpr int kMostDimensions = 5;
constexpr std::size_t kMostSketches = 48;
constexpr int kEveryone = std::numeric_limits<int>::max();
constexpr std::int64_t kSketchVisits = 400'000'000;  // for all roots

class SketchSearch {
 public:
  SketchSearch(const Demand& demand, Budget& budget)
      : demand_(demand),
        quotient_(demand.quotient),
        budget_(budget),
        ranks_(quotient_.ranks()),
        visits_left_(kSketchVisits / std::ssize(demand.roots)) {
    for (int dimension = 0; dimension < quotient_.dimensions(); ++dimension) {
      groups_.push_back(quotient_.groups(dimension));
    }
  }

  std::vector<Tree> run(int root) {
    Partial start{{root, std::vector<int>(ranks_, -1)},
                  std::vector<int>(ranks_, -1),
                  std::vector<int>(ranks_),
                  Loads(quotient_.resources())};
    start.depth[root] = 0;
    // The shortest first, so that a search that is cut short has those.
    const int most_stages = quotient_.dimensions() <= 2 ? 3 : 4;
    for (int stages = 1; stages <= most_stages; ++stages) descend(start, stages, -1);
    std::vector<Tree> trees;
    trees.reserve(found_.size());
    for (Found& found : found_) trees.push_back(std::move(found.tree));
    return trees;
  }

 private:
  struct Partial {
    Tree tree;
    std::vector<int> depth;  // -1 until the rank holds the chunk
    std::vector<int> sends;
    Loads loads;
    int holders = 1;
  };
  struct Found {
    Tree tree;
    Loads loads;
    int depth;
  };

  void descend(const Partial& partial, int stages_left, int last_dimension) {
    if (partial.holders == ranks_) return keep(partial.tree);
    if (stages_left == 0) return;
    for (int dimension = 0; dimension < quotient_.dimensions(); ++dimension) {
      if (dimension == last_dimension) continue;
      int last_holders = partial.holders;
      for (const int count : stages_left == 1 ? std::set{kEveryone} : counts(partial, dimension)) {
        if (visits_left_ < 0 || found_.size() == kMostSketches || budget_.out_of_time()) return;
        const Partial next = spread(partial, dimension, count);
        if (next.holders == last_holders) break;
        last_holders = next.holders;
        descend(next, stages_left - 1, dimension);
      }
    }
  }

  // A few ranks, all of them, or one or two for each group of another dimension that has no holder.
  std::set<int> counts(const Partial& partial, int dimension) const {
    std::set<int> choices{1, 2, 3, kEveryone};
    const std::vector<int>& mine = groups_[dimension];
    for (const std::vector<int>& groups : groups_) {
      std::set<int> empty;
      for (int rank = 0; rank < ranks_; ++rank) {
        if (mine[rank] == mine[partial.tree.root]) empty.insert(groups[rank]);
      }
      for (int rank = 0; rank < ranks_; ++rank) {
        if (partial.depth[rank] >= 0) empty.erase(groups[rank]);
      }
      if (!empty.empty()) choices.insert({int(empty.size()), 2 * int(empty.size())});
    }
    return choices;
  }

  // The holder that can send to `rank` at the least load, or null.
  const Arc* best_sender(const Partial& before, const Partial& now, int dimension, int rank) {
    const Arc* best = nullptr;
    std::tuple<double, int, int> least;
    visits_left_ -= std::ssize(quotient_.arcs_into(rank));
    for (const Arc* arc : quotient_.arcs_into(rank)) {
      if (arc->dimension != dimension || before.depth[arc->from] < 0) continue;
      double load = 0;
      for (const Use& use : arc->uses) load += now.loads[use.resource];
      const std::tuple cost{load, now.depth[arc->from], now.sends[arc->from]};
      if (best != nullptr && cost >= least) continue;
      best = arc;
      least = cost;
    }
    return best;
  }

  // One stage. If there are too many candidates, it takes those with the fewest holders in their
  // groups, comparing the widest dimension first.
  Partial spread(const Partial& before, int dimension, int count) {
    Partial now = before;
    std::vector<int> candidates;
    std::vector<std::vector<int>> holders_in(groups_.size(), std::vector<int>(ranks_));
    const auto count_holder = [&](int rank) {
      for (std::size_t at = 0; at < groups_.size(); ++at) ++holders_in[at][groups_[at][rank]];
    };
    for (int offset = 0; offset < ranks_; ++offset) {
      const int rank = (before.tree.root + offset) % ranks_;
      if (before.depth[rank] >= 0) {
        count_holder(rank);
      } else if (count == kEveryone || best_sender(before, now, dimension, rank) != nullptr) {
        candidates.push_back(rank);
      }
    }
    const auto has_fewer_holders = [&](int a, int b) {
      for (std::size_t at = 0; at < groups_.size(); ++at) {
        const int difference = holders_in[at][groups_[at][a]] - holders_in[at][groups_[at][b]];
        if (difference != 0) return difference < 0;
      }
      return false;
    };
    std::vector<int> served(ranks_);  // in each group
    for (auto next = candidates.begin(); next != candidates.end(); ++next) {
      if (count != kEveryone) {
        const auto full = [&](int rank) { return served[groups_[dimension][rank]] == count; };
        visits_left_ -= candidates.end() - next;
        const auto open = std::find_if_not(next, candidates.end(), full);
        if (open == candidates.end()) break;
        const auto pick = std::min_element(open, candidates.end(), [&](int a, int b) {
          return !full(a) && has_fewer_holders(a, b);
        });
        std::rotate(next, pick, pick + 1);
      }
      const Arc* arc = best_sender(before, now, dimension, *next);
      if (arc == nullptr) continue;
      now.tree.parent[arc->to] = arc->from;
      now.depth[arc->to] = now.depth[arc->from] + 1;
      ++now.sends[arc->from];
      ++now.holders;
      add_arc_load(quotient_, *arc, 1, now.loads);
      count_holder(arc->to);
      ++served[groups_[dimension][arc->to]];
    }
    return now;
  }

  // Isomorphic sketches load the resources alike, so this keeps one of them.
  void keep(const Tree& tree) {
    Found candidate{tree, Loads(quotient_.resources()), std::ranges::max(tree.depths())};
    add_tree_load(demand_, tree, 1, candidate.loads);
    const auto as_good = [](const Found& a, const Found& b) {
      return a.depth <= b.depth && std::ranges::equal(a.loads, b.loads, [](double x, double y) {
               return x <= y * (1 + 1e-9);
             });
    };
    if (std::ranges::any_of(found_, [&](const Found& old) { return as_good(old, candidate); })) {
      return;
    }
    std::erase_if(found_, [&](const Found& old) { return as_good(candidate, old); });
    found_.push_back(std::move(candidate));
  }

  const Demand& demand_;
  const Quotient& quotient_;
  Budget& budget_;
  int ranks_;
  std::int64_t visits_left_;
  std::vector<std::vector<int>> groups_;  // of each dimension
  std::vector<Found> found_;
};

}  // namespace

std::vector<Tree> search_sketches(const Demand& demand, int root, Budget& budget) {
  if (demand.quotient.dimensions() > kMostDimensions) return {};
  return SketchSearch(demand, budget).run(root);
}

std::optional<Forest> mix_sketches(const Demand& demand,
                                   const std::vector<std::vector<Tree>>& pools, int chunks,
                                   Budget& budget) {
  BalancingProblem problem{.base = Loads(demand.quotient.resources())};
  for (const std::vector<Tree>& pool : pools) {
    BalancingProblem::Choice& choice = problem.choices.emplace_back();
    choice.count = chunks;
    for (const Tree& tree : pool) {
      Loads loads(demand.quotient.resources());
      add_tree_load(demand, tree, 1, loads);
      BalancingProblem::Option& option = choice.options.emplace_back();
      option.tie_break = std::ranges::max(tree.depths());
      for (int resource = 0; resource < int(loads.size()); ++resource) {
        if (loads[resource] > 0) option.loads.emplace_back(resource, loads[resource]);
      }
    }
  }
  const std::optional<std::vector<int>> counts = solve_balancing(problem, budget);
  if (!counts) return std::nullopt;
  Forest forest{"sketches", chunks};
  auto count = counts->begin();
  for (const std::vector<Tree>& pool : pools) {
    for (const Tree& tree : pool) forest.trees.insert(forest.trees.end(), *count++, tree);
  }
  return forest;
}

}  // namespace ringrun::detail::synthesis
