// Polls a device's completion queues, and hands each completion to its link.
#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "transport/verbs/pool.hpp"

namespace ringrun::detail {

class Dispatcher {
 public:
  Dispatcher(Device& device, Pool& pool);

  // Any thread may add these. The owner's thread, which makes all other calls, then adopts them.
  void add(CompletionQueue& queue);
  void add(VerbsLink& link);
  void adopt();

  bool poll();
  void arm();
  void disarm();

  // The next poll() calls the link's resume().
  void defer(VerbsLink& link) { deferred_.push_back(&link); }
  // Destroys a link's queue pair, and loses none of the shared receives that it has taken.
  void destroy(QueuePair& pair) noexcept;

 private:
  bool resume_deferred();
  void dispatch(const ibv_wc& completion);
  VerbsLink* link_at(std::uint32_t index);
  VerbsLink* link_of_pair(std::uint32_t number);
  void collect_completions();
  void check_events();
  void fail_stopped_links();

  Device& device_;
  Pool& pool_;
  std::vector<CompletionQueue*> queues_;
  std::vector<VerbsLink*> links_;                          // by index; null until connected
  std::unordered_map<std::uint32_t, VerbsLink*> by_pair_;  // the open ones
  std::deque<VerbsLink*> deferred_;
  // Those from `next_` to `end_` are polled and not yet dispatched. They outlast a link's failure.
  std::vector<ibv_wc> completions_;
  std::size_t next_ = 0;
  std::size_t end_ = 0;
  std::uint32_t idle_polls_ = 0;
  bool has_read_events_ = false;

  std::mutex mutex_;
  std::vector<CompletionQueue*> added_queues_;
  std::vector<VerbsLink*> added_links_;
};

}  // namespace ringrun::detail
