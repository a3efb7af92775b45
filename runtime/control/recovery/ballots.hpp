// The coordinator's side of agreements. It alone says which ranks are lost, so it can decide by
// itself, and no number of losses during a ballot can split the survivors.
#pragma once

#include <map>

#include "runtime/control/recovery/protocol.hpp"

namespace ringrun::detail::control {

class Ballots {
 public:
  // Returns whether the vote decided its ballot. Throws if the voter is no member, or has voted.
  bool cast(int rank, Vote vote, Reply reply);
  void note_loss(const std::vector<int>& ranks);

 private:
  struct Ballot {
    RankSet members;
    std::size_t missing_votes = 0;
    std::map<int, Reply> replies{};  // of the voters that live
    Decision decision;
  };

  static void announce(const Ballot& ballot);

  std::map<std::pair<std::uint64_t, std::uint64_t>, Ballot> open_;  // by context and number
  std::vector<int> lost_ranks_;
};

}  // namespace ringrun::detail::control
