#include "runtime/wiring/wiring.hpp"

#include "base/log.hpp"

namespace ringrun::detail {

bool Wiring::would_use_rdma(int rank) const noexcept {
  if (options_.transport != TransportKind::automatic)
    return options_.transport == TransportKind::verbs;
  const Card& own = cards_[rank_];
  const Card& other = cards_[rank];
  if (own.place == other.place || own.rdma == Card::Rdma::none || other.rdma == Card::Rdma::none)
    return false;
  // A broken device counts, so that its rank fails aloud instead of falling back.
  return own.rdma == other.rdma || own.rdma == Card::Rdma::broken ||
         other.rdma == Card::Rdma::broken;
}

TransportKind Wiring::transport_to(int rank) const noexcept {
  if (seat_of_[rank] >= 0) return TransportKind::shm;
  return would_use_rdma(rank) ? TransportKind::verbs : TransportKind::tcp;
}

void Wiring::connect(Messenger& messenger, int rank) {
  if (seat_of_[rank] >= 0) {
    messenger.attach(rank, shm_->link(seat_of_[rank], rank), kHostLimits);
  } else {
    session_->dial(rank);
  }
}

void Wiring::poll(Messenger& messenger) {
  if (has_failed()) throw Error(verdict());
  if (has_paired_.load(std::memory_order_relaxed)) adopt_paired(messenger);
  if (shm_ && shm_->has_caller()) {
    while (const std::optional<int> seat = shm_->next_caller())
      messenger.peer(rank_in_seat_[*seat]);
  }
}

void Wiring::adopt_paired(Messenger& messenger) {
  const std::lock_guard lock(mutex_);
  has_paired_.store(false, std::memory_order_relaxed);
  for (auto& [rank, socket] : std::exchange(paired_, {})) {
    if (would_use_rdma(rank)) {
      messenger.attach(rank, verbs_->link(rank), kVerbsLimits);
      messenger.peer(rank).send_control({.kind = kHelloFrame});
      if (options_.verbose && rank > rank_) log_verbose(verbs_->describe(rank));
    } else {
      messenger.attach(rank, tcp_->adopt(std::move(socket), rank), kTcpLimits);
    }
  }
}

std::string Wiring::make_offer(int peer, const std::string& local_address) {
  return would_use_rdma(peer) ? verbs_->make_offer(peer, local_address) : "";
}

void Wiring::take_offer(int peer, std::string_view offer) {
  if (would_use_rdma(peer)) verbs_->take_offer(peer, offer);
}

void Wiring::paired(int peer, Descriptor socket) {
  const std::lock_guard lock(mutex_);
  paired_.emplace_back(peer, std::move(socket));
  has_paired_.store(true, std::memory_order_relaxed);
  alarm_.ring();
}

void Wiring::job_failed(const Error& verdict) noexcept {
  const std::lock_guard lock(mutex_);
  if (has_failed()) return;
  verdict_.emplace(verdict);
  has_failed_.store(true, std::memory_order_release);
  alarm_.ring();
}

}  // namespace ringrun::detail
