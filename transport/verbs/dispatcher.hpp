// Polls the rails' completion queues, and hands each completion to its link. It also runs what
// other threads have for the links.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "base/descriptor.hpp"
#include "transport/verbs/leg.hpp"

namespace ringrun::detail {

class Dispatcher {
 public:
  Dispatcher(const Rails& rails, Pool& pool);

  // Any thread may call these three. The owner's thread, which makes all other calls, acts on them
  // in order, in its next poll() or adopt().
  void add(std::size_t rail, CompletionQueue& queue);
  void add(VerbsLink& link);
  void post(std::function<void()> task);
  void adopt();

  bool poll();
  int descriptor() const noexcept { return events_.get(); }
  void arm();
  void disarm();

  // The next poll() calls the link's resume().
  void defer(VerbsLink& link) { deferred_.push_back(&link); }
  void add(const Leg& leg, VerbsLink& link);
  // Destroys a leg's queue pair, and returns those of its completions that were not dispatched.
  std::vector<ibv_wc> destroy(Leg& leg);

 private:
  struct Port {
    std::size_t rail;
    Device* device;
    ReceiveQueue* shared_receives;
    std::vector<CompletionQueue*> queues{};
    std::unordered_map<std::uint32_t, VerbsLink*> by_pair{};  // the open ones
    // Those from `next` to `end` are polled and not yet dispatched. They outlast a link's failure.
    std::vector<ibv_wc> completions{};
    std::size_t next = 0;
    std::size_t end = 0;
    bool is_abandoned = false;
  };

  void watch(int source);
  bool resume_deferred();
  bool poll(Port& port);
  void dispatch(Port& port, const ibv_wc& completion);
  VerbsLink* link_of_pair(Port& port, std::uint32_t number);
  static void collect_completions(Port& port) noexcept;
  bool check_events();
  bool leave(Port& port);
  bool break_stopped_legs();

  Pool& pool_;
  std::vector<Port> ports_;
  std::vector<VerbsLink*> links_;  // by index; null until connected
  std::deque<VerbsLink*> deferred_;
  std::uint32_t idle_polls_ = 0;
  bool has_read_events_ = false;
  Descriptor events_;

  std::mutex mutex_;
  std::vector<std::function<void()>> tasks_;
  std::atomic<bool> has_tasks_ = false;  // these two are only hints, and the mutex orders the rest
  std::atomic<bool> has_rung_ = false;
  Descriptor bell_;
};

}  // namespace ringrun::detail
