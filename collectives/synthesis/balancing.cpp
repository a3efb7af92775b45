#include "collectives/synthesis/balancing.hpp"

#include <CbcModel.hpp>
#include <CoinPackedMatrix.hpp>
#include <OsiClpSolverInterface.hpp>
#include <algorithm>
#include <cmath>

namespace ringrun::detail::synthesis {
namespace {

constexpr int kWorkPerProblem = 500'000;
constexpr int kLeastWorkPerNode = 1000;
constexpr int kNodesForSetUp = 20;
constexpr double kRelativeGap = 1e-4;
constexpr double kTieBreakWeight = 1e-3;

// Rows are the resources, then the choices. Columns are the options, then the heaviest load.
int load_problem(const BalancingProblem& problem, OsiClpSolverInterface& solver) {
  double scale = heaviest(problem.base);
  int picks = 0;
  for (const BalancingProblem::Choice& choice : problem.choices) {
    picks += choice.count;
    double least = COIN_DBL_MAX;
    for (const BalancingProblem::Option& option : choice.options) {
      double most = 0;
      for (const auto& load : option.loads) most = std::max(most, load.second);
      least = std::min(least, most);
    }
    scale = std::max(scale, least);
  }

  std::vector<double> row_least(problem.base.size(), -COIN_DBL_MAX);
  std::vector<double> row_most;
  for (const double load : problem.base) row_most.push_back(-load / scale);
  std::vector<int> rows;
  std::vector<int> columns;
  std::vector<double> entries;
  std::vector<double> column_most;
  std::vector<double> costs;
  const auto enter = [&](std::size_t row, double value) {
    rows.push_back(int(row));
    columns.push_back(int(costs.size()));
    entries.push_back(value);
  };
  for (const BalancingProblem::Choice& choice : problem.choices) {
    for (const BalancingProblem::Option& option : choice.options) {
      for (const auto& [resource, load] : option.loads) enter(resource, load / scale);
      enter(row_most.size(), 1);
      column_most.push_back(choice.count);
      costs.push_back(kTieBreakWeight * option.tie_break / picks);
    }
    row_least.push_back(choice.count);
    row_most.push_back(choice.count);
  }
  const int options = int(costs.size());
  for (std::size_t resource = 0; resource < problem.base.size(); ++resource) enter(resource, -1);
  column_most.push_back(COIN_DBL_MAX);
  costs.push_back(1);

  const CoinPackedMatrix matrix(true, rows.data(), columns.data(), entries.data(),
                                int(entries.size()));
  solver.loadProblem(matrix, nullptr, column_most.data(), costs.data(), row_least.data(),
                     row_most.data());
  for (int column = 0; column < options; ++column) solver.setInteger(column);
  return options;
}

}  // namespace

std::optional<std::vector<int>> solve_balancing(const BalancingProblem& problem, Budget& budget) {
  if (budget.solver_work <= 0 || budget.out_of_time()) return std::nullopt;
  OsiClpSolverInterface solver;
  solver.messageHandler()->setLogLevel(0);
  const int options = load_problem(problem, solver);

  const int work_per_node = kLeastWorkPerNode + solver.getNumElements();
  CbcModel model(solver);
  model.setLogLevel(0);
  model.setMaximumNodes(kWorkPerProblem / work_per_node);
  model.setAllowableFractionGap(kRelativeGap);
  model.setUseElapsedTime(true);
  model.setMaximumSeconds(budget.seconds_left());
  model.setNumberStrong(0);
  model.setNumberBeforeTrust(0);
  model.branchAndBound();
  budget.solver_work -= std::int64_t{work_per_node} * (kNodesForSetUp + model.getNodeCount());
  budget.out_of_time();

  const double* solution = model.bestSolution();
  if (solution == nullptr) return std::nullopt;
  std::vector<int> counts(options);
  for (int column = 0; column < options; ++column)
    counts[column] = int(std::lround(solution[column]));
  return counts;
}

}  // namespace ringrun::detail::synthesis
