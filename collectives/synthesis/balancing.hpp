// The one integer program here, which CBC solves: make each choice's `count` picks among its
// options, so that the heaviest resource is as light as can be.
#pragma once

#include <optional>

#include "collectives/synthesis/forest.hpp"

namespace ringrun::detail::synthesis {

struct BalancingProblem {
  struct Option {
    std::vector<std::pair<int, double>> loads;  // what one pick adds to a resource
    double tie_break = 0;                       // less is better
  };
  struct Choice {
    int count = 1;
    std::vector<Option> options;
  };

  Loads base;
  std::vector<Choice> choices;
};

// How often each option is picked, through all choices. Nothing if the budget ends before a first
// solution; the best so far if it ends later.
std::optional<std::vector<int>> solve_balancing(const BalancingProblem& problem, Budget& budget);

}  // namespace ringrun::detail::synthesis
