// A rank's side of going on: it applies the coordinator's news of lost ranks and revocations to its
// communicators, and votes in agreements. Callers hold the engine's lock.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "collectives/journal.hpp"
#include "runtime/control/recovery/protocol.hpp"
#include "transport/messaging/interruption.hpp"

struct ringrun_comm;

namespace ringrun::detail {

class Runtime;
struct ContextId;

// What a communicator knows of its own troubles.
struct Troubles {
  std::vector<int> lost_members;  // world ranks, in the order in which all ranks learn of them
  int acknowledged_losses = 0;
  std::uint64_t ballots = 0;
  bool fails_as_one = false;  // a loss interrupts the messages between survivors too
};

// An agreement that this rank has voted in.
struct Ballot {
  std::optional<control::Decision> decision;
  control::RankSet lost_members;  // of the decision
  Wait wait;

  Interruption unacknowledged_loss() const;  // by any of the voters
  // One of those that the vote asked for. All members get the same.
  ContextId new_context(int index) const;
};

class Recovery {
 public:
  Recovery(Runtime& runtime, std::list<ringrun_comm>& communicators)
      : runtime_(runtime), communicators_(communicators) {}

  // From then on the coordinator lets the job outlive a rank. It waits for all ranks.
  void end_start_up();
  void apply(const control::News& news);
  // For a communicator that is new, or that now fails as one.
  void catch_up(ringrun_comm& comm);
  // What interrupts the owner then interrupts this context too: that of a communicator which the
  // program never sees, or of a pair of partitioned requests.
  void tie(std::uint64_t context, ringrun_comm& owner);
  void untie(std::uint64_t context);
  const std::vector<int>& lost_ranks() const noexcept { return lost_ranks_; }

  void revoke(ringrun_comm& comm);
  // Of the first `count` lost members. Returns how many are acknowledged then.
  int acknowledge(ringrun_comm& comm, int count);
  std::shared_ptr<const Ballot> vote(ringrun_comm& comm, std::uint64_t flags, int new_contexts = 0);
  void await(const Ballot& ballot);

 private:
  std::shared_ptr<Ballot> cast(const control::Vote& vote);
  void stop_collectives(ringrun_comm& comm, Interruption why);
  void stop_messages(ringrun_comm& comm);
  std::vector<std::uint64_t> tied_to(std::uint64_t owner) const;
  void close_spaces(std::uint64_t context, Interruption why, bool closes_all);
  void show_unacknowledged_loss(const ringrun_comm& comm);
  ringrun_comm* find(std::uint64_t context) const;

  Runtime& runtime_;
  std::list<ringrun_comm>& communicators_;
  std::vector<int> lost_ranks_;
  std::set<std::uint64_t> revoked_contexts_;  // even of communicators that are yet to be made here
  std::map<std::uint64_t, std::uint64_t> owners_;           // by the context that is tied
  std::set<std::pair<std::uint64_t, std::uint64_t>> ties_;  // the same, with the owner first
};

// Throws Fault::unsupported if it has members of several worlds, which no one coordinator knows.
void check_recoverable(const ringrun_comm& comm);

}  // namespace ringrun::detail
