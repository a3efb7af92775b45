// A reduction within each host in which many ranks work at once. Every rank starts with all chunks.
// At each level a group's holders divide the chunks among them, and each reduces its slice of what
// the group's parts hold. A group has more holders than its parts, so the slices shrink on the way.
#pragma once

#include <vector>

#include "collectives/algorithms/composed/composer.hpp"

namespace ringrun::detail::algorithms {

class Slicing {
 public:
  Slicing(const Participant& self, const Levels& levels, int chunks, int most_holders);

  // The ranks that hold a host's result, in the order of their slices.
  const std::vector<int>& holders_of(int host) const { return holders_[host]; }
  Range slice_at(int host, int index) const {
    return chunks_.part(index, static_cast<int>(holders_[host].size()));
  }
  // This rank's place among its host's holders, or -1.
  int own_index() const { return own_index_; }

  // Returns the shares whose reduction is this rank's slice of its host's result, if it has one.
  std::vector<Bundle> reduce_in_host(Composer& composer, const Bundle& own) const;

 private:
  // What a holder of a part brings to the group. It posts all of that but what it keeps.
  struct Offer {
    int rank;
    Range held;
    Range kept;
  };
  struct Stage {
    int depth;
    std::vector<std::vector<Offer>> parts;
    std::vector<int> holders;
  };

  std::vector<int> find_holders(const Levels& levels, Range group, int depth);
  Range slice_of_self(const std::vector<int>& holders) const;
  void post_offer(Composer& composer, const Shelf& shelf, const Stage& stage, const Offer& offer,
                  const Bundle& partial) const;
  Bundle share_of(Composer& composer, const Shelf& shelf, const std::vector<Offer>& part,
                  Range wanted, const Bundle& own, const Bundle& kept) const;

  int rank_;
  Range chunks_;
  int most_holders_;
  int own_index_ = -1;
  std::vector<std::vector<int>> holders_;
  std::vector<int> most_posted_;  // by any rank, at each depth below the host
  std::vector<Stage> stages_;     // of this rank's groups, the innermost first
};

}  // namespace ringrun::detail::algorithms
