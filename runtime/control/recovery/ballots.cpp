#include "runtime/control/recovery/ballots.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace ringrun::detail::control {

bool Ballots::cast(int rank, Vote vote, Reply reply) {
  const auto [place, is_new] = open_.try_emplace({vote.context, vote.number});
  Ballot& ballot = place->second;
  Decision& decision = ballot.decision;
  if (is_new) {
    ballot.members = std::move(vote.members);
    decision.acknowledged_losses = vote.acknowledged_losses;
    decision.proposal = std::move(vote.proposal);
    for (const int lost : lost_ranks_) {
      if (ballot.members.contains(lost)) decision.lost_members.push_back(lost);
    }
    ballot.missing_votes = ballot.members.size() - decision.lost_members.size();
  }
  if (!ballot.members.contains(rank) || !ballot.replies.emplace(rank, std::move(reply)).second)
    throw Error(Fault::internal, "it voted twice, or among ranks that it is not one of");
  decision.flags &= vote.flags;
  decision.acknowledged_losses = std::min(decision.acknowledged_losses, vote.acknowledged_losses);
  if (--ballot.missing_votes > 0) return false;
  announce(open_.extract(place).mapped());
  return true;
}

void Ballots::note_loss(const std::vector<int>& ranks) {
  lost_ranks_.insert(lost_ranks_.end(), ranks.begin(), ranks.end());
  std::vector<Ballot> decided;
  for (auto next = open_.begin(); next != open_.end();) {
    const auto place = next++;
    Ballot& ballot = place->second;
    for (const int rank : ranks) {
      if (!ballot.members.contains(rank)) continue;
      ballot.decision.lost_members.push_back(rank);
      if (ballot.replies.erase(rank) == 0) --ballot.missing_votes;
    }
    if (ballot.missing_votes == 0) decided.push_back(std::move(open_.extract(place).mapped()));
  }
  for (const Ballot& ballot : decided) announce(ballot);
}

void Ballots::announce(const Ballot& ballot) {
  const Answer answer = Answer::grant(write_decision(ballot.decision));
  for (const auto& [rank, reply] : ballot.replies) reply(answer);
}

}  // namespace ringrun::detail::control
