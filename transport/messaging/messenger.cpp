#include "transport/messaging/messenger.hpp"

namespace ringrun::detail {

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

[[gnu::noinline]] void Messenger::advance(Drain drain) {
  is_idle_ = drain == Drain::full;
  for (std::size_t index = 0; index < activities_.size();) {
    if (activities_[index]->advance()) {
      ++index;
    } else {
      activities_[index] = activities_.back();
      activities_.pop_back();
    }
  }
  is_idle_ = false;

  commons_.active_peers.visit<Peer>([drain](Peer& peer) { return peer.progress(drain); });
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
