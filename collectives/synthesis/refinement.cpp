#include "collectives/synthesis/refinement.hpp"

#include <algorithm>

#include "collectives/synthesis/balancing.hpp"
#include "collectives/synthesis/partition.hpp"

namespace ringrun::detail::synthesis {
namespace {

// Beyond this a sub-demand keeps its greedy solution: it has so many small picks that little is
// lost.
constexpr std::size_t kMostOptions = 400;

// The problem as a graph. `option_vertices` gets the vertex of each option.
ColouredGraph graph_of(const BalancingProblem& problem, std::vector<int>& option_vertices) {
  enum Kind : std::uint8_t { kResource, kChoice, kOption, kLoad };
  ColouredGraph graph;
  // As floats, sums that differ only in their rounding are the same colour.
  for (const double load : problem.base) graph.add_vertex({kResource, float(load)});
  for (const BalancingProblem::Choice& choice : problem.choices) {
    const int choice_vertex = graph.add_vertex({kChoice, double(choice.count)});
    for (const BalancingProblem::Option& option : choice.options) {
      option_vertices.push_back(graph.add_vertex({kOption}));
      graph.add_edge(choice_vertex, option_vertices.back());
      for (const auto& [resource, load] : option.loads) {
        const int load_vertex = graph.add_vertex({kLoad, float(load)});
        graph.add_edge(option_vertices.back(), load_vertex);
        graph.add_edge(load_vertex, resource);
      }
    }
  }
  return graph;
}

double heaviest_with(const BalancingProblem& problem, const std::vector<int>& picks) {
  Loads loads = problem.base;
  auto count = picks.begin();
  for (const BalancingProblem::Choice& choice : problem.choices) {
    for (const BalancingProblem::Option& option : choice.options) {
      for (const auto& [resource, load] : option.loads) loads[resource] += *count * load;
      ++count;
    }
  }
  return heaviest(loads);
}

}  // namespace

class Refiner::Stage {
 public:
  Stage(Refiner& refiner, const Quotient& quotient)
      : refiner_(refiner), quotient_(quotient), base_(quotient.resources()) {}

  void add(Tree& tree, const std::vector<int>& depths, int rank) {
    // Arcs that use the same resources are one option. The current arc represents its option.
    const Arc* present = quotient_.arc(tree.parent[rank], rank);
    std::map<Footprint, const Arc*> arcs{{footprint(*present), present}};
    for (const Arc* arc : quotient_.arcs_into(rank)) {
      if (depths[arc->from] + 1 == depths[rank]) arcs.try_emplace(footprint(*arc), arc);
    }
    if (arcs.size() == 1 || arcs.size() > kMostOptions) {
      return add_arc_load(quotient_, *present, 1, base_);
    }
    std::vector<Footprint> options;
    Delivery delivery{&tree};
    for (const auto& [uses, arc] : arcs) {
      options.push_back(uses);
      delivery.arcs.push_back(arc);
    }
    choices_[options].push_back(std::move(delivery));
  }

  bool solve(Budget& budget) {
    Partition connected(quotient_.resources());
    for (const auto& [options, deliveries] : choices_) {
      for (const Footprint& option : options) {
        for (const Use& use : option) connected.join(use.resource, options[0][0].resource);
      }
    }
    std::map<int, std::vector<const Choice*>> sub_demands;
    for (const Choice& choice : choices_) {
      sub_demands[connected.leader(choice.first[0][0].resource)].push_back(&choice);
    }
    bool improved = false;
    for (const auto& entry : sub_demands) improved |= solve_sub_demand(entry.second, budget);
    return improved;
  }

 private:
  using Footprint = std::vector<Use>;
  struct Delivery {
    Tree* tree;
    std::vector<const Arc*> arcs;  // one for each option
  };
  using Choices = std::map<std::vector<Footprint>, std::vector<Delivery>>;
  using Choice = Choices::value_type;

  static Footprint footprint(const Arc& arc) { return {arc.uses.begin(), arc.uses.end()}; }

  // `picks` gets the present solution.
  BalancingProblem make_problem(const std::vector<const Choice*>& choices,
                                std::vector<int>& picks) const {
    BalancingProblem problem;
    std::map<int, int> rows;
    for (const Choice* choice : choices) {
      const auto& [options, deliveries] = *choice;
      problem.choices.push_back({.count = int(deliveries.size())});
      for (std::size_t index = 0; index < options.size(); ++index) {
        BalancingProblem::Option& option = problem.choices.back().options.emplace_back();
        for (const Use& use : options[index]) {
          const auto [row, added] = rows.try_emplace(use.resource, int(rows.size()));
          if (added) problem.base.push_back(base_[use.resource]);
          option.loads.emplace_back(row->second, use.share * quotient_.us_per_byte(use.resource));
        }
        picks.push_back(int(std::ranges::count_if(deliveries, [index](const Delivery& each) {
          return each.tree->parent[each.arcs[index]->to] == each.arcs[index]->from;
        })));
      }
    }
    return problem;
  }

  std::optional<std::vector<int>> solve_or_recall(const BalancingProblem& problem, Budget& budget) {
    std::vector<int> vertices;
    const ColouredGraph::CanonicalForm form = graph_of(problem, vertices).canonical_form();
    ++refiner_.sub_demands_;
    const auto [entry, added] = refiner_.solutions_.try_emplace(form.certificate);
    std::optional<std::vector<int>>& known = entry->second;
    if (added) {
      const std::optional<std::vector<int>> solved = solve_balancing(problem, budget);
      if (solved) known.emplace(form.position.size());
      for (std::size_t option = 0; solved && option < vertices.size(); ++option) {
        (*known)[form.position[vertices[option]]] = (*solved)[option];
      }
    }
    if (!known) return std::nullopt;
    std::vector<int> picks;
    picks.reserve(vertices.size());
    for (const int vertex : vertices) picks.push_back((*known)[form.position[vertex]]);
    return picks;
  }

  bool solve_sub_demand(const std::vector<const Choice*>& choices, Budget& budget) {
    std::vector<int> present;
    const BalancingProblem problem = make_problem(choices, present);
    if (present.size() > kMostOptions || budget.solver_work <= 0) return false;
    const std::optional<std::vector<int>> picks = solve_or_recall(problem, budget);
    if (!picks || heaviest_with(problem, *picks) >= heaviest_with(problem, present) * (1 - 1e-6)) {
      return false;
    }
    auto count = picks->begin();
    for (const Choice* choice : choices) {
      auto delivery = choice->second.begin();
      for (std::size_t option = 0; option < choice->first.size(); ++option) {
        for (int left = *count++; left > 0; --left, ++delivery) {
          delivery->tree->parent[delivery->arcs[option]->to] = delivery->arcs[option]->from;
        }
      }
    }
    return true;
  }

  Refiner& refiner_;
  const Quotient& quotient_;
  Loads base_;  // of the deliveries that have no choice
  Choices choices_;
};

bool Refiner::refine(const Demand& demand, Forest& forest, Budget& budget) {
  constexpr std::int64_t kVisitsPerOption = 50;
  const std::int64_t cost =
      kVisitsPerOption * std::ssize(forest.trees) * std::int64_t(demand.quotient.arc_count());
  if (cost > 200'000'000) return false;
  std::vector<std::vector<int>> depths;
  int deepest = 0;
  for (const Tree& tree : forest.trees) {
    depths.push_back(tree.depths());
    deepest = std::max(deepest, std::ranges::max(depths.back()));
  }
  bool improved = false;
  for (int depth = 2; depth <= deepest && !budget.out_of_time(); ++depth) {
    Stage stage(*this, demand.quotient);
    for (std::size_t index = 0; index < forest.trees.size(); ++index) {
      for (int rank = 0; rank < demand.quotient.ranks(); ++rank) {
        if (depths[index][rank] == depth) stage.add(forest.trees[index], depths[index], rank);
      }
    }
    improved |= stage.solve(budget);
  }
  return improved;
}

}  // namespace ringrun::detail::synthesis
