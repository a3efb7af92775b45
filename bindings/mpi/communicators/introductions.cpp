#include "bindings/mpi/communicators/introductions.hpp"

#include <algorithm>
#include <cstring>

#include "bindings/mpi/communicators/formation.hpp"
#include "runtime/control/wire/byte_order.hpp"
#include "runtime/other_worlds.hpp"

namespace ringrun::detail::mpi {
namespace {

// What a leader tells its group. A text follows: the other group's cards, or an error's message.
struct Outcome {
  std::int64_t error_code = MPI_SUCCESS;
  ContextId whole;
  ContextId group;
  std::uint64_t text_bytes = 0;
};

class Meeting {
 public:
  Meeting(const Comm& local, int leader);

  // Gives the leader the cards of its group.
  std::vector<Card> gather_cards() const;
  // For the leader. Returns the text that goes with the outcome.
  std::string negotiate(const std::vector<Card>& cards, const GreetingTrade& trade,
                        bool seals_greeting, Outcome& outcome) const;
  Ref<Comm> form(const Outcome& outcome, const std::string& cards) const;

 private:
  const Comm& local_;
  int leader_;
  ringrun_runtime& runtime_;
  Card own_card_;
  control::JobKey job_key_;
  const control::JobKey* group_seal_ = nullptr;  // the job's key, if the whole group has it
};

Meeting::Meeting(const Comm& local, int leader)
    : local_(local), leader_(leader), runtime_(local.native->runtime) {
  runtime_.with_engine([&] {
    OtherWorlds& worlds = runtime_.other_worlds();
    own_card_ = worlds.own_card();
    job_key_ = worlds.job_key();
    const auto has_key = [&worlds](int process) { return worlds.is_in_this_job(process); };
    if (std::ranges::all_of(members_of(local), has_key)) group_seal_ = &job_key_;
  });
}

std::vector<Card> Meeting::gather_cards() const {
  std::string own = write_cards({own_card_}, group_seal_);
  own.resize(kMostCardBytes);
  std::string all(local_.rank == leader_ ? local_.size * kMostCardBytes : 0, '\0');
  check(ringrun_gather(local_.native, own.data(), all.data(), own.size(), leader_, nullptr));
  std::erase(all, '\0');
  return all.empty() ? std::vector<Card>() : read_cards(all, job_key_);
}

// A greeting is a context for the intercommunicator, and the cards. The lower context is taken.
std::string Meeting::negotiate(const std::vector<Card>& cards, const GreetingTrade& trade,
                               bool seals_greeting, Outcome& outcome) const {
  ContextId proposal;
  runtime_.with_engine([&] { proposal = runtime_.propose_context_id(); });
  std::string greeting;
  control::append_number(greeting, proposal.context);
  const std::string answer =
      trade(greeting + write_cards(cards, seals_greeting ? &job_key_ : nullptr));
  std::string_view rest = answer;
  if (rest.size() < sizeof proposal.context) fail(MPI_ERR_OTHER, "the other side sent no greeting");
  outcome.whole.context = std::min(proposal.context, control::take_number<std::uint64_t>(rest));
  std::string text = write_cards(read_cards(rest, job_key_), group_seal_);
  runtime_.with_engine([&] { outcome.group = runtime_.propose_context_id(); });
  return text;
}

Ref<Comm> Meeting::form(const Outcome& outcome, const std::string& cards) const {
  const std::vector<Card> remote_cards = read_cards(cards, job_key_);
  std::vector<int> remote;
  runtime_.with_engine([&] {
    for (const Card& card : remote_cards) remote.push_back(runtime_.other_worlds().add(card));
  });
  return add_intercomm(outcome.whole, outcome.group, members_of(local_), remote);
}

}  // namespace

Ref<Comm> meet_other_group(const Comm& local, int leader, const GreetingTrade& trade,
                           bool is_leader_in_this_job) {
  const Meeting meeting(local, leader);
  const std::vector<Card> cards = meeting.gather_cards();
  Outcome outcome;
  std::string text;
  if (local.rank == leader) {
    try {
      text = meeting.negotiate(cards, trade, is_leader_in_this_job, outcome);
    } catch (const std::exception& error) {
      outcome.error_code = as_mpi_error(error).error_code();
      text = error.what();
    }
    outcome.text_bytes = text.size();
  }
  check(ringrun_broadcast(local.native, &outcome, sizeof outcome, leader, nullptr));
  text.resize(outcome.text_bytes);
  check(ringrun_broadcast(local.native, text.data(), text.size(), leader, nullptr));
  if (outcome.error_code != MPI_SUCCESS) fail(static_cast<int>(outcome.error_code), text);

  Ref<Comm> both = meeting.form(outcome, text);
  // This opens links between the groups, by which each learns if the other's job fails.
  check(ringrun_barrier(both->native, nullptr));
  return both;
}

}  // namespace ringrun::detail::mpi
