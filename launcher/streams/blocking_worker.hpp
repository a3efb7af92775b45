#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "runtime/control/wire/reactor.hpp"

namespace ringrun::detail {

// Reads or writes a standard stream on a thread of its own. Such a stream cannot be made
// non-blocking, since the shell shares that flag, and the event loop must never wait for it.
class BlockingWorker {
 public:
  explicit BlockingWorker(control::EventLoop& loop) : loop_(loop) {}
  BlockingWorker(const BlockingWorker&) = delete;
  BlockingWorker& operator=(const BlockingWorker&) = delete;
  ~BlockingWorker();  // interrupts a blocked call with EINTR until the work returns

  // One at a time. `then` runs on the loop, which must not run again once the worker is destroyed.
  void run(control::Task work, control::Task then);
  bool is_stopping() const { return stopping_; }

 private:
  void serve();

  control::EventLoop& loop_;
  std::mutex mutex_;
  std::condition_variable changed_;
  control::Task work_;
  control::Task then_;
  bool working_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace ringrun::detail
