#include "transport/verbs/dispatcher.hpp"

#include <exception>

#include "transport/verbs/link.hpp"
#include "transport/verbs/work_id.hpp"

namespace ringrun::detail {
namespace {

constexpr std::size_t kCompletionBatch = 32;
// A rank that never sleeps must still learn of a failed device, at the price of a system call.
constexpr std::uint32_t kIdlePollsPerEventCheck = 1 << 16;
constexpr std::uint32_t kNoPair = UINT32_MAX;  // a queue pair's number has 24 bits

}  // namespace

Dispatcher::Dispatcher(Device& device, Pool& pool)
    : device_(device), pool_(pool), completions_(kCompletionBatch) {}

void Dispatcher::add(CompletionQueue& queue) {
  const std::lock_guard lock(mutex_);
  added_queues_.push_back(&queue);
}

void Dispatcher::add(VerbsLink& link) {
  const std::lock_guard lock(mutex_);
  added_links_.push_back(&link);
}

void Dispatcher::adopt() {
  const std::lock_guard lock(mutex_);
  queues_.insert(queues_.end(), added_queues_.begin(), added_queues_.end());
  added_queues_.clear();
  for (VerbsLink* link : added_links_) {
    const Endpoint& endpoint = link->endpoint();
    if (endpoint.link_index >= links_.size()) links_.resize(endpoint.link_index + 1);
    links_[endpoint.link_index] = link;
    by_pair_[endpoint.pair.number()] = link;
    if (endpoint.first_area) pool_.areas.note_holder(*endpoint.first_area, *link);
  }
  added_links_.clear();
}

bool Dispatcher::poll() {
  bool moved = !deferred_.empty() && resume_deferred();
  // A completion can add a queue, by way of adopt().
  for (std::size_t queue = 0; queue < queues_.size(); ++queue) {
    if (next_ == end_) {
      end_ = queues_[queue]->poll(std::span(completions_).first(kCompletionBatch)).size();
      next_ = 0;
    }
    moved |= next_ < end_;
    // It is copied, since a link that fails makes the vector grow.
    while (next_ < end_) dispatch(ibv_wc(completions_[next_++]));
  }
  if (moved) return true;
  if (has_read_events_) fail_stopped_links();
  if (++idle_polls_ % kIdlePollsPerEventCheck == 0) check_events();
  return false;
}

void Dispatcher::arm() {
  for (CompletionQueue* queue : queues_) queue->arm();
}

void Dispatcher::disarm() {
  for (CompletionQueue* queue : queues_) queue->disarm();
  check_events();
}

bool Dispatcher::resume_deferred() {
  bool moved = false;
  for (std::size_t left = deferred_.size(); left > 0; --left) {
    VerbsLink* const link = deferred_.front();
    deferred_.pop_front();
    moved |= link->resume();
  }
  return moved;
}

void Dispatcher::dispatch(const ibv_wc& completion) {
  const WorkId id = WorkId::unpack(completion.wr_id);
  const bool is_shared = id.link == WorkId::kAnyLink;
  VerbsLink* const link = is_shared ? link_of_pair(completion.qp_num) : link_at(id.link);
  if (is_shared && (link == nullptr || completion.status != IBV_WC_SUCCESS)) {
    pool_.shared_receives->post(id.index);
    // A flush tells no cause, and may be from an earlier queue pair of the same number.
    if (completion.status == IBV_WC_WR_FLUSH_ERR) return;
  }
  if (link != nullptr) link->complete(completion);
}

// A peer may send before the owner has asked for its link.
VerbsLink* Dispatcher::link_at(std::uint32_t index) {
  if (index >= links_.size() || links_[index] == nullptr) adopt();
  return index < links_.size() ? links_[index] : nullptr;
}

VerbsLink* Dispatcher::link_of_pair(std::uint32_t number) {
  auto found = by_pair_.find(number);
  if (found == by_pair_.end()) {
    adopt();
    found = by_pair_.find(number);
  }
  return found == by_pair_.end() ? nullptr : found->second;
}

void Dispatcher::check_events() {
  device_.check_events();
  has_read_events_ = true;
}

// A queue pair that only receives gets no completion when it breaks, since a shared queue is not
// flushed. This waits until no completion is left, as one would tell the cause.
void Dispatcher::fail_stopped_links() {
  for (const std::uint32_t number : device_.stopped_pairs()) {
    if (VerbsLink* const link = link_of_pair(number))
      link->complete({.status = IBV_WC_WR_FLUSH_ERR});
  }
  has_read_events_ = false;
}

void Dispatcher::collect_completions() {
  for (CompletionQueue* queue : queues_) {
    for (std::size_t count = kCompletionBatch; count > 0; end_ += count) {
      completions_.resize(end_ + kCompletionBatch);
      count = queue->poll(std::span(completions_).subspan(end_)).size();
    }
  }
}

// Destruction may discard the pair's completions, and with them the names of their buffers. So the
// pair is stopped first, and they are polled. Its number may then go to a new pair at once.
void Dispatcher::destroy(QueuePair& pair) noexcept {
  const std::uint32_t number = pair.number();
  if (pool_.shared_receives) {
    try {
      if (pair.stop()) device_.await_stop(number);
      collect_completions();
    } catch (const std::exception&) {
      // The device has failed, which the next poll() reports.
    }
    for (std::size_t index = next_; index < end_; ++index) {
      if (completions_[index].qp_num == number) completions_[index].qp_num = kNoPair;
    }
    has_read_events_ = true;
  }
  by_pair_.erase(number);
  pair.close();
  device_.forget_stop(number);
}

}  // namespace ringrun::detail
