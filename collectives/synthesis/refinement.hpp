// Chooses the senders of each stage exactly, where sketches and packing chose them greedily.
//
// The ranks that get a chunk at one depth may each get it from any neighbour a level higher. These
// choices fall into *sub-demands* that share no link. One of each isomorphism class is solved, and
// its solution is mapped onto the others.
#pragma once

#include <map>
#include <optional>

#include "collectives/synthesis/forest.hpp"

namespace ringrun::detail::synthesis {

class Refiner {
 public:
  // Returns whether a stage got lighter. The demand is not a personalized one.
  bool refine(const Demand& demand, Forest& forest, Budget& budget);

  int sub_demands() const { return sub_demands_; }
  int classes() const { return int(solutions_.size()); }

 private:
  class Stage;

  // By certificate: the picks of each option, at its canonical position.
  std::map<std::vector<double>, std::optional<std::vector<int>>> solutions_;
  int sub_demands_ = 0;
};

}  // namespace ringrun::detail::synthesis
