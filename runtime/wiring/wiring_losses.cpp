// Links in a job that outlives its ranks, and the way of the coordinator's news to the engine.
#include <algorithm>

#include "runtime/wiring/wiring.hpp"

namespace ringrun::detail {

void Wiring::post(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back(std::move(task));
  has_news_.store(true, std::memory_order_relaxed);
  alarm_.ring();
}

void Wiring::take_news(const control::News& news) {
  // Its daemon ends it, with time to save its work.
  if (std::ranges::count(news.lost_ranks, rank_) > 0) {
    return job_failed({Fault::peer_failed,
                       "this rank's host was given up, and the job goes on without it",
                       {},
                       rank_});
  }
  {
    const std::lock_guard lock(mutex_);
    lost_ranks_.insert(news.lost_ranks.begin(), news.lost_ranks.end());
  }
  post([this, news] { apply_news_(news); });
}

bool Wiring::has_heard_of_loss(int rank) const {
  const std::lock_guard lock(mutex_);
  return lost_ranks_.contains(rank);
}

void Wiring::add_transport(Messenger& messenger, Transport& transport,
                           std::unique_ptr<LinkGuard>& guard) {
  if (!options_.continues_on_failure) return messenger.add_transport(transport);
  guard = std::make_unique<LinkGuard>(transport, [this](const Error& error) {
    const control::BrokenLink link{error.culprit(), error.what()};
    session_->ask(control::write_recovery_request(link), [](const control::Answer&) {});
  });
  messenger.add_transport(*guard);
}

// Under the mutex.
void Wiring::attach(Messenger& messenger, int rank, Link& link, LinkGuard* guard,
                    const FlowLimits& limits) {
  if (messenger.is_lost(rank)) return link.close();
  messenger.attach(rank, guard != nullptr ? guard->guard(link, rank) : link, limits);
  link.report_news_to(messenger.peer(rank));
  dialled_links_[rank] = &link;
}

void Wiring::write_off(int rank) {
  if (local_rank_of_[rank] >= 0) shm_->write_off(local_rank_of_[rank], rank);
  for (LinkGuard* guard : {verbs_guard_.get(), tcp_guard_.get()}) {
    if (guard != nullptr) guard->close(rank);
  }
  const std::lock_guard lock(mutex_);
  dialled_links_.erase(rank);
}

}  // namespace ringrun::detail
