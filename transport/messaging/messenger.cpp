#include "transport/messaging/messenger.hpp"

namespace ringrun::detail {
namespace {

Mover mover_for(const Activity& activity) { return {.context = activity.collective_context()}; }
Mover mover_for(const Peer& peer) { return {.peer = peer.rank()}; }

}  // namespace

Messenger::Messenger(int own_rank, int ranks, Connector& connector)
    : connector_(connector), own_rank_(own_rank), peers_(ranks) {
  // So that a short call allocates nothing.
  activities_.reserve(8);
  commons_.freed_notices.reserve(64);
}

Peer& Messenger::connect(int rank) {
  if (rank == own_rank_) {
    attach(rank, loopback_, kLoopbackLimits);
  } else {
    peers_[rank] = std::make_unique<Peer>(rank, commons_);
    connecting_.insert(rank);
    connector_.connect(*this, rank);
  }
  return *peers_[rank];
}

void Messenger::attach(int rank, Link& link, const FlowLimits& limits) {
  if (!peers_[rank]) peers_[rank] = std::make_unique<Peer>(rank, commons_);
  peers_[rank]->attach(link, limits);
  connecting_.erase(rank);
}

void Messenger::retire(int rank) {
  peers_[rank]->progress(Drain::full);  // its link discards what is queued
}

void Messenger::forget(std::uint64_t context) {
  commons_.matcher.forget(context);
  if (const auto found = commons_.peers_with_streams.extract(context)) {
    for (Peer* peer : found.mapped()) peer->forget(context);
  }
}

// `run` takes an activity or a peer, and the step that it is to make.
template <typename Run>
void Messenger::advance_each(Drain drain, Run run) {
  is_idle_ = drain == Drain::full;
  for (std::size_t index = 0; index < activities_.size();) {
    Activity& activity = *activities_[index];
    if (run(activity, [&activity] { return activity.advance(); })) {
      ++index;
    } else {
      activities_[index] = activities_.back();
      activities_.pop_back();
    }
  }
  is_idle_ = false;

  commons_.active_peers.visit<Peer>(
      [drain, run](Peer& peer) { return run(peer, [&] { return peer.progress(drain); }); });
}

[[gnu::noinline]] void Messenger::advance(Drain drain) {
  advance_each(drain, [](auto&, auto step) { return step(); });
}

[[gnu::noinline]] Messenger::NotedPass Messenger::pass_and_note_mover(Drain drain) {
  if (!poll()) return {};
  const bool wanted_polling = take_wish_for_polling();
  Mover first;
  advance_each(drain, [&](const auto& part, auto step) {
    const Mover mover = mover_for(part);  // a step may destroy an activity
    const std::uint64_t before = movements();
    const bool has_work_left = step();
    if (movements() != before && first == Mover{}) first = mover;
    return has_work_left;
  });
  if (first != Mover{}) {
    mover_ = first;
    movements_at_mover_ = movements();
  }
  return {std::exchange(commons_.wants_polling, commons_.wants_polling || wanted_polling)};
}

void Messenger::abandon(Activity& activity, std::uint64_t context) {
  std::erase(activities_, &activity);
  for (Peer* peer : commons_.peers_with_streams[context]) peer->stop_awaiting(context);
  note_movement();
}

void Messenger::close() noexcept {
  activities_.clear();
  for (const std::unique_ptr<Peer>& peer : peers_) {
    if (peer && peer->link() != nullptr) peer->link()->close();
  }
}

}  // namespace ringrun::detail
