#include "runtime/wiring/wiring.hpp"

namespace ringrun::detail {

bool Wiring::would_use_rdma(int rank) const noexcept {
  if (options_.transport != TransportKind::automatic)
    return options_.transport == TransportKind::verbs;
  const PeerInfo own = peer_infos_[rank_];
  const PeerInfo other = peer_infos_[rank];
  return own.shm_domain != other.shm_domain && pair_uses_rdma(own.rdma, other.rdma);
}

TransportKind Wiring::transport_to(int rank) const noexcept {
  if (is_outsider(rank)) return TransportKind::tcp;
  if (local_rank_of_[rank] >= 0) return TransportKind::shm;
  return would_use_rdma(rank) ? TransportKind::verbs : TransportKind::tcp;
}

void Wiring::connect(Messenger& messenger, int rank) {
  if (is_outsider(rank)) {
    outside_->connect(messenger, rank);
  } else if (local_rank_of_[rank] >= 0) {
    messenger.attach(rank, shm_->link(local_rank_of_[rank], rank), kHostLimits);
  } else {
    session_->dial(rank);
    const std::lock_guard lock(mutex_);
    dialled_links_.try_emplace(rank);
  }
}

void Wiring::poll(Messenger& messenger) {
  if (has_failed()) throw Error(verdict());
  std::unique_lock lock(mutex_);
  has_news_.store(has_failed(), std::memory_order_relaxed);  // a verdict is news for good
  for (auto& [rank, socket] : std::exchange(paired_, {})) {
    if (would_use_rdma(rank)) {
      attach(messenger, rank, verbs_->link(rank), verbs_guard_.get(), kVerbsLimits);
      messenger.peer(rank).send_control({.kind = kHelloFrame});
    } else {
      attach(messenger, rank, tcp_->adopt(std::move(socket), rank), tcp_guard_.get(), kTcpLimits);
    }
  }
  const std::vector<std::function<void()>> tasks = std::exchange(tasks_, {});
  lock.unlock();
  for (const auto& task : tasks) task();
  if (!tasks.empty()) messenger.note_movement();
  if (outside_ != nullptr) outside_->poll(messenger);
}

void Wiring::note_news() {
  const std::lock_guard lock(mutex_);
  has_news_.store(true, std::memory_order_relaxed);
  alarm_.ring();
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
  has_news_.store(true, std::memory_order_relaxed);
  alarm_.ring();
}

std::vector<LinkTraffic> Wiring::count_traffic() {
  std::vector<LinkTraffic> all;
  const std::lock_guard lock(mutex_);
  all.reserve(dialled_links_.size());
  for (const auto& [rank, link] : dialled_links_) {
    all.push_back(link == nullptr ? LinkTraffic{.peer = rank, .sent = 1, .needs_sender = true}
                                  : LinkTraffic{rank, link->sent_count(), link->received_count(),
                                                would_use_rdma(rank)});
  }
  return all;
}

void Wiring::job_failed(const Error& verdict) noexcept {
  const std::lock_guard lock(mutex_);
  if (has_failed()) return;
  verdict_.emplace(verdict);
  has_failed_.store(true, std::memory_order_release);
  has_news_.store(true, std::memory_order_relaxed);
  alarm_.ring();
}

}  // namespace ringrun::detail
