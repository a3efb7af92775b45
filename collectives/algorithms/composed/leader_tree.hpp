// A tree that follows the levels: the leader of each group is the parent of its parts' leaders.
// Data crosses an edge on the board within a host, and on a link between hosts.
#pragma once

#include <optional>
#include <vector>

#include "collectives/algorithms/composed/composer.hpp"

namespace ringrun::detail::algorithms {

class LeaderTree {
 public:
  // `top` leads `group`, which holds this rank. Any other group is led by its first rank.
  LeaderTree(Composer& composer, const Levels& levels, Range group, int top);

  bool is_top() const { return !parent_; }
  Range led() const { return led_; }  // this rank and all below it

  // Each of these is one phase, which all ranks of the communicator go through alike. A bundle with
  // a block for each rank is in the order of the levels, and `blocks` gives the sizes of all.

  // Returns the shares whose reduction is that of led(). Only the top's are of use.
  std::vector<Bundle> reduce_up(const Bundle& own);
  // Returns the blocks of led().
  Bundle gather_up(const Bundle& own, const Bundle& blocks);
  // Copies the top's `data`, whose pieces lie side by side, to that of all others.
  void spread_down(const Bundle& data);
  // Returns all blocks, of which the top has all and the others have those of led().
  Bundle complete_down(const Bundle& known, const Bundle& blocks);
  // Returns this rank's block of the top's `dealt`, which has those of its group.
  Bundle scatter_down(const Bundle& dealt, const Bundle& blocks);

 private:
  struct Branch {
    int leader;
    Range group;
  };

  std::vector<int> child_ranks() const;
  void pass_up(const Shelf& shelf, const Bundle& bundle);

  Composer& composer_;
  const Levels& levels_;
  Range led_;
  std::optional<Branch> parent_;
  std::vector<Branch> children_;  // the farthest first
};

}  // namespace ringrun::detail::algorithms
