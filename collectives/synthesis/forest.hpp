// Which way each chunk travels. Every collective here is made of trees: an all-gather or a
// broadcast copies a chunk down its tree, a reduce-scatter runs that backwards, and in an
// all-to-all a tree carries a separate chunk to each of its ranks.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "collectives/synthesis/quotient.hpp"

namespace ringrun::detail::synthesis {

// What has to be spread, and from where.
struct Demand {
  const Quotient& quotient;
  std::vector<int> roots;
  bool personalized = false;  // each rank gets its own data, so an arc carries its subtree's
};

struct Tree {
  int root = 0;
  std::vector<int> parent;  // -1 for the root

  std::vector<int> depths() const;
  std::vector<int> subtree_sizes() const;
};

// For each root in turn, a tree for each chunk of its block.
struct Forest {
  const char* method = "";
  int chunks = 1;
  std::vector<Tree> trees;
};

// For each resource, the microseconds that it is busy for each byte of a chunk.
using Loads = std::vector<double>;

void add_arc_load(const Quotient& quotient, const Arc& arc, double messages, Loads& loads);
void add_tree_load(const Demand& demand, const Tree& tree, double factor, Loads& loads);
Loads forest_loads(const Demand& demand, const Forest& forest);
double heaviest(const Loads& loads);

// The sends of the forest and all its images.
std::int64_t count_sends(const Demand& demand, const Forest& forest);

// Work is counted, so that the result does not depend on the machine. The clock only cuts it short.
class Budget {
 public:
  explicit Budget(double seconds);

  double seconds_left() const;
  // Call this only while work remains: a true result marks the search as cut short.
  bool out_of_time() { return cut_short_ = cut_short_ || seconds_left() <= 0; }
  bool cut_short() const { return cut_short_; }

  std::int64_t arc_visits = 3'000'000'000;
  std::int64_t solver_work = 10'000'000;  // nodes of its search, times the problem's size

 private:
  std::chrono::steady_clock::time_point start_;
  double seconds_;
  bool cut_short_ = false;
};

}  // namespace ringrun::detail::synthesis
