// Threads that run a group's background work. They start when there is some.
#pragma once

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

namespace ringrun::pytorch {

// The threads are detached, since a task may end its own group, and a forked child has none to
// join. Tasks must not throw.
class Tasks {
 public:
  enum class Order { one_by_one, side_by_side };

  explicit Tasks(Order order) : order_(order) {}
  Tasks(const Tasks&) = delete;
  Tasks& operator=(const Tasks&) = delete;
  ~Tasks() { stop(); }

  void post(std::function<void()> task) {
    const std::lock_guard lock(state_->mutex);
    const int wanted_threads = order_ == Order::one_by_one ? 1 : state_->unfinished + 1;
    if (state_->threads < wanted_threads) {
      std::thread([state = state_] { serve(*state); }).detach();
      ++state_->threads;
    }
    state_->queue.push_back(std::move(task));
    ++state_->unfinished;
    state_->has_work.notify_one();
  }

  bool is_current_thread() const { return served_ == state_.get(); }

  bool is_idle() const {
    const std::lock_guard lock(state_->mutex);
    return state_->unfinished == 0;
  }

  // These two return at once to a task.
  void await_idle() const {
    std::unique_lock lock(state_->mutex);
    state_->has_ended.wait(lock, [this] { return state_->unfinished == 0 || is_current_thread(); });
  }
  void await_idle(std::chrono::milliseconds limit) const {
    std::unique_lock lock(state_->mutex);
    state_->has_ended.wait_for(lock, limit,
                               [this] { return state_->unfinished == 0 || is_current_thread(); });
  }

  // From now on a thread ends when it finds nothing to do.
  void stop() {
    const std::lock_guard lock(state_->mutex);
    state_->is_stopping = true;
    state_->has_work.notify_all();
  }

 private:
  struct State {
    std::mutex mutex;
    std::condition_variable has_work, has_ended;
    std::deque<std::function<void()>> queue;
    int unfinished = 0;
    int threads = 0;
    bool is_stopping = false;
  };

  static void serve(State& state) {
    ::pthread_setname_np(::pthread_self(), "ringrun-torch");
    served_ = &state;
    std::unique_lock lock(state.mutex);
    for (;;) {
      state.has_work.wait(lock, [&] { return !state.queue.empty() || state.is_stopping; });
      if (state.queue.empty()) break;
      std::function<void()> task = std::move(state.queue.front());
      state.queue.pop_front();
      lock.unlock();
      task();
      task = nullptr;  // outside the lock: to free a tensor can take the interpreter's
      lock.lock();
      if (--state.unfinished == 0) state.has_ended.notify_all();
    }
    --state.threads;
  }

  static inline thread_local const State* served_ = nullptr;

  Order order_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace ringrun::pytorch
