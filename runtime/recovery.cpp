#include "runtime/recovery.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/runtime.hpp"

namespace ringrun::detail {
namespace {

// Adds those of the ranks that are members. Returns whether there were any.
bool note_lost_members(ringrun_comm& comm, const std::vector<int>& ranks) {
  if (ranks.empty()) return false;
  const control::RankSet members(comm.engine.group().world_ranks);
  std::vector<int>& lost = comm.troubles.lost_members;
  const std::size_t known = lost.size();
  std::ranges::copy_if(ranks, std::back_inserter(lost),
                       [&members](int rank) { return members.contains(rank); });
  return lost.size() > known;
}

// Two entries of a hostfile can be one machine, where a rank that runs on would go on writing.
void refuse_running_neighbours(const Wiring& wiring, const std::vector<int>& ranks) {
  const auto is_neighbour = [&wiring](int rank) { return wiring.local_rank_of(rank) >= 0; };
  if (std::ranges::none_of(ranks, is_neighbour)) return;
  throw Error(Fault::unsupported, "it shares memory with ranks of a silent host, which may run on",
              "give each machine one entry in the hostfile");
}

}  // namespace

Interruption Ballot::unacknowledged_loss() const {
  if (decision->acknowledged_losses >= std::ssize(decision->lost_members)) return {};
  return Interruption::loss_of(decision->lost_members[decision->acknowledged_losses]);
}

ContextId Ballot::new_context(int index) const {
  return {decision->proposal.at(2 * index), decision->proposal.at(2 * index + 1)};
}

void check_recoverable(const ringrun_comm& comm) {
  if (!comm.spans_worlds) return;
  throw Error(Fault::unsupported,
              "a communicator with members of several worlds cannot be revoked, agree or shrink",
              "use one whose members were started together");
}

void Recovery::end_start_up() {
  const int size = runtime_.session().size();
  const std::shared_ptr<Ballot> ballot = cast(
      {.context = control::kStartUpContext, .members = control::RankSet::of_runs({{0, size}})});
  // Some of these may have voted already, and be waiting for something else.
  ballot->wait = {.call = "init",
                  .context = kWorldContext,
                  .collective = true,
                  .peers = runtime_.world().engine.group().world_ranks};
  std::erase(ballot->wait.peers, runtime_.session().rank());
  await(*ballot);
}

// Collectives stop first, so that none awaits a lost rank's frames. Messages stop last, so that
// those of a lost rank that had arrived find their receives.
void Recovery::apply(const control::News& news) {
  if (news.may_be_running) refuse_running_neighbours(runtime_.wiring(), news.lost_ranks);
  std::vector<ringrun_comm*> troubled;
  for (ringrun_comm& comm : communicators_) {
    if (!note_lost_members(comm, news.lost_ranks)) continue;
    stop_collectives(comm, Interruption::loss_of(comm.troubles.lost_members.front()));
    troubled.push_back(&comm);
  }
  lost_ranks_.insert(lost_ranks_.end(), news.lost_ranks.begin(), news.lost_ranks.end());
  if (!news.lost_ranks.empty()) runtime_.messenger().lose(news.lost_ranks);
  for (ringrun_comm* comm : troubled) stop_messages(*comm);

  if (news.revoked_context == 0 || !revoked_contexts_.insert(news.revoked_context).second) return;
  if (ringrun_comm* comm = find(news.revoked_context)) return catch_up(*comm);
  close_spaces(news.revoked_context, Interruption::revocation(), true);
}

void Recovery::catch_up(ringrun_comm& comm) {
  const std::vector<int>& lost = comm.troubles.lost_members;
  if (lost.empty()) note_lost_members(comm, lost_ranks_);
  const bool is_revoked = revoked_contexts_.contains(comm.engine.group().context);
  if (!is_revoked && lost.empty()) return;
  stop_collectives(comm, is_revoked ? Interruption::revocation() : Interruption::loss_of(lost[0]));
  stop_messages(comm);
}

void Recovery::tie(std::uint64_t context, ringrun_comm& owner) {
  if (!owners_.emplace(context, owner.engine.group().context).second) return;
  ties_.emplace(owner.engine.group().context, context);
  if (!owner.engine.interruption()) return;
  stop_collectives(owner, owner.engine.interruption());
  stop_messages(owner);
}

void Recovery::untie(std::uint64_t context) {
  if (const auto owner = owners_.extract(context)) ties_.erase({owner.mapped(), context});
}

std::vector<std::uint64_t> Recovery::tied_to(std::uint64_t owner) const {
  std::vector<std::uint64_t> contexts;
  for (auto tie = ties_.lower_bound({owner, 0}); tie != ties_.end() && tie->first == owner; ++tie)
    contexts.push_back(tie->second);
  return contexts;
}

// Its ranks stop at different calls, so their calls are no longer compared.
void Recovery::stop_collectives(ringrun_comm& comm, Interruption why) {
  runtime_.journal().abandon(comm.engine.group().context);
  comm.engine.interrupt(why);
  for (const std::uint64_t context : tied_to(comm.engine.group().context)) {
    if (ringrun_comm* tied = find(context)) stop_collectives(*tied, why);
  }
}

void Recovery::stop_messages(ringrun_comm& comm) {
  const Interruption why = comm.engine.interruption();
  const bool closes_all = why.is_revocation() || comm.troubles.fails_as_one;
  close_spaces(comm.engine.group().context, why, closes_all);
  if (!closes_all) show_unacknowledged_loss(comm);
}

// The space of groups is the world's, and serves communicators that have nothing to do with it.
void Recovery::close_spaces(std::uint64_t context, Interruption why, bool closes_all) {
  for (int index = 0; index < kMessageSpaces; ++index) {
    const auto space = static_cast<MessageSpace>(index);
    if (space == MessageSpace::collective || (closes_all && space != MessageSpace::groups))
      runtime_.messenger().close_context(context_in(space, context), why);
  }
  for (const std::uint64_t tied : tied_to(context)) close_spaces(tied, why, closes_all);
}

void Recovery::show_unacknowledged_loss(const ringrun_comm& comm) {
  const Troubles& troubles = comm.troubles;
  runtime_.messenger().matcher().set_unacknowledged_loss(
      comm.engine.group().context,
      troubles.acknowledged_losses < std::ssize(troubles.lost_members)
          ? Interruption::loss_of(troubles.lost_members[troubles.acknowledged_losses])
          : Interruption{});
}

ringrun_comm* Recovery::find(std::uint64_t context) const {
  const auto found = std::ranges::find(communicators_, context, [](const ringrun_comm& comm) {
    return comm.engine.group().context;
  });
  return found != communicators_.end() ? &*found : nullptr;
}

void Recovery::revoke(ringrun_comm& comm) {
  const std::uint64_t context = comm.engine.group().context;
  if (!revoked_contexts_.insert(context).second) return;
  catch_up(comm);
  runtime_.messenger().flush();
  if (comm.engine.size() == 1) return;
  runtime_.session().ask(control::write_recovery_request(control::Revocation{context}),
                         [](const control::Answer&) {});
}

int Recovery::acknowledge(ringrun_comm& comm, int count) {
  Troubles& troubles = comm.troubles;
  count = std::min(count, static_cast<int>(troubles.lost_members.size()));
  if (count <= troubles.acknowledged_losses) return troubles.acknowledged_losses;
  troubles.acknowledged_losses = count;
  show_unacknowledged_loss(comm);
  return count;
}

std::shared_ptr<const Ballot> Recovery::vote(ringrun_comm& comm, std::uint64_t flags,
                                             int new_contexts) {
  const Group& group = comm.engine.group();
  control::Vote own{.context = group.context,
                    .number = ++comm.troubles.ballots,
                    .members = group.world_ranks,
                    .flags = flags,
                    .acknowledged_losses = comm.troubles.acknowledged_losses};
  for (int index = 0; index < new_contexts; ++index) {
    const ContextId id = runtime_.propose_context_id();
    own.proposal.insert(own.proposal.end(), {id.context, id.may_have_boards});
  }
  const std::shared_ptr<Ballot> ballot = cast(own);
  ballot->wait = {.call = fmt::format("agreement #{}", own.number),
                  .context = group.context,
                  .collective = true,
                  .peers = group.world_ranks};
  ballot->wait.any_peer = true;
  std::erase_if(ballot->wait.peers, [&](int rank) {
    return rank == group.world_ranks[group.rank] || runtime_.messenger().is_lost(rank);
  });
  return ballot;
}

// The decision takes the way of the news, so that the losses in it are known here by then.
std::shared_ptr<Ballot> Recovery::cast(const control::Vote& vote) {
  auto ballot = std::make_shared<Ballot>();
  if (vote.members.size() == 1) {
    ballot->decision = {.flags = vote.flags, .proposal = vote.proposal};
    return ballot;
  }
  const auto take_answer = [&runtime = runtime_, ballot](const control::Answer& answer) {
    runtime.post([&runtime, ballot, text = answer.text] {
      ballot->decision = control::read_decision(text, runtime.session().size());
      ballot->lost_members = ballot->decision->lost_members;
    });
  };
  runtime_.session().ask(control::write_recovery_request(vote), take_answer);
  return ballot;
}

void Recovery::await(const Ballot& ballot) {
  wait_until(
      runtime_.loop(), runtime_.journal(), [&ballot] { return ballot.decision.has_value(); },
      [&ballot] { return ballot.wait; });
}

}  // namespace ringrun::detail
