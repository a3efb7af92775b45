#include "transport/verbs/route_maker.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kMostRouteWorkers = 32;
constexpr std::chrono::milliseconds kSoonestLook{1};
constexpr std::chrono::milliseconds kStuckAfter{20};

}  // namespace

void RouteMaker::order(const Device& device, const ibv_ah_attr& attributes, bool is_urgent,
                       Delivery deliver) {
  Order made{device.domain(), attributes, std::move(deliver)};
  const bool may_block = device.port().layer == LinkLayer::ethernet;
  if (may_block && workers_.empty()) add_worker();
  if (!may_block || workers_.empty()) {
    fill(made);
    made.deliver(std::move(made.handle));
    return;
  }
  ++undelivered_;
  ordered_at_ = api_.now();
  {
    const std::lock_guard lock(mutex_);
    if (waiting_.empty()) moved_at_ = ordered_at_;
    waiting_.insert(is_urgent ? waiting_.begin() : waiting_.end(), std::move(made));
  }
  for (const std::unique_ptr<Background>& worker : workers_) worker->wake();
}

Instant RouteMaker::tend() {
  if (undelivered_ == 0) return Instant::max();
  const Instant now = api_.now();
  std::unique_lock lock(mutex_);
  std::vector<Order> filled = std::exchange(filled_, {});
  const bool is_stuck = !waiting_.empty() && now - moved_at_ >= kStuckAfter;
  if (is_stuck) moved_at_ = now;
  lock.unlock();

  if (is_stuck && workers_.size() < kMostRouteWorkers) add_worker();
  undelivered_ -= filled.size();
  for (Order& each : filled) each.deliver(std::move(each.handle));
  if (undelivered_ == 0) return Instant::max();
  return now + std::clamp<Instant::duration>(now - ordered_at_, kSoonestLook, kStuckAfter);
}

void RouteMaker::fill(Order& order) {
  order.handle = {api_.create_ah(order.domain, order.attributes), {&api_}};
}

Instant RouteMaker::fill_next() {
  std::unique_lock lock(mutex_);
  if (waiting_.empty() || is_ending_) return Instant::max();
  Order next = std::move(waiting_.front());
  waiting_.pop_front();
  moved_at_ = api_.now();
  lock.unlock();
  fill(next);
  lock.lock();
  filled_.push_back(std::move(next));
  return api_.now();
}

void RouteMaker::add_worker() {
  try {
    workers_.push_back(api_.run_in_background({}, [this] { return fill_next(); }));
  } catch (const Error&) {
    // The process may start no more threads. Those that it has do the work.
  }
}

}  // namespace ringrun::detail
