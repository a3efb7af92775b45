#include "transport/messaging/messenger.hpp"

namespace ringrun::detail {

Messenger::Messenger(int own_rank, int ranks, Connector& connector)
    : connector_(connector), own_rank_(own_rank), peers_(ranks) {
  // So that a short call allocates nothing.
  activities_.reserve(8);
  freed_notices_.reserve(64);
}

Peer& Messenger::add_peer(int rank) {
  peers_[rank] =
      std::make_unique<Peer>(rank, matcher_, pool_, movements_, freed_notices_, window_handler_);
  known_peers_.push_back(peers_[rank].get());
  return *peers_[rank];
}

Peer& Messenger::connect(int rank) {
  Peer& added = add_peer(rank);
  if (rank == own_rank_) {
    added.attach(loopback_, kLoopbackLimits);
  } else {
    connector_.connect(*this, rank);
  }
  return added;
}

void Messenger::attach(int rank, Link& link, const FlowLimits& limits) {
  (peers_[rank] ? *peers_[rank] : add_peer(rank)).attach(link, limits);
}

void Messenger::retire(int rank) {
  peers_[rank]->progress(Drain::full);  // its link discards what is queued
  std::erase(known_peers_, peers_[rank].get());
}

void Messenger::forget(std::uint64_t context) {
  matcher_.forget(context);
  for (Peer* known : known_peers_) known->forget(context);
}

std::vector<int> Messenger::connecting_ranks() const {
  std::vector<int> ranks;
  for (const Peer* known : known_peers_) {
    if (known->link() == nullptr) ranks.push_back(known->rank());
  }
  return ranks;
}

void Messenger::pass(Drain drain) {
  connector_.poll(*this);
  for (Transport* transport : transports_) movements_ += transport->poll() ? 1 : 0;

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

  for (Peer* known : known_peers_) known->progress(drain);
}

void Messenger::close() noexcept {
  activities_.clear();
  for (Peer* known : known_peers_) {
    if (known->link() != nullptr) known->link()->close();
  }
}

}  // namespace ringrun::detail
