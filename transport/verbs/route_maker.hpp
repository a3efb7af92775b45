// Makes address handles. On RoCE the kernel first looks for the neighbour, and takes a second to
// give up on one that is out of reach. So other threads do that, and more of them as they get
// stuck.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "transport/verbs/device.hpp"

namespace ringrun::detail {

// One thread makes all calls, and is given the handles.
class RouteMaker {
 public:
  using Delivery = std::function<void(VerbsOwner<ibv_ah> handle_or_null)>;

  explicit RouteMaker(VerbsApi& api) : api_(api) {}
  // Or else the other workers would go on with the line while the first is awaited.
  ~RouteMaker() { is_ending_ = true; }

  // `deliver` is called at once, or else by tend().
  void order(const Device& device, const ibv_ah_attr& attributes, bool is_urgent, Delivery deliver);
  // Follows the orders, and says when it is next due.
  Instant tend();

 private:
  struct Order {
    ibv_pd* domain;
    ibv_ah_attr attributes;
    Delivery deliver;
    VerbsOwner<ibv_ah> handle{};
  };

  void fill(Order& order);
  Instant fill_next();
  void add_worker();

  VerbsApi& api_;
  std::size_t undelivered_ = 0;
  Instant ordered_at_{};

  std::atomic<bool> is_ending_ = false;
  std::mutex mutex_;
  std::deque<Order> waiting_;
  std::vector<Order> filled_;
  Instant moved_at_{};  // when the head of the line last changed, or got a worker

  std::vector<std::unique_ptr<Background>> workers_;  // last, so that they end first
};

}  // namespace ringrun::detail
