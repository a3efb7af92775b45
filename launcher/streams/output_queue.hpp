#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/streams/blocking_worker.hpp"

namespace ringrun::detail {

// Queues writes to standard output or standard error. Callers must bound the queue.
class OutputQueue {
 public:
  // `on_error` is called once, with errno. All later bytes are dropped.
  OutputQueue(control::EventLoop& loop, int descriptor, std::function<void(int)> on_error)
      : descriptor_(descriptor), on_error_(std::move(on_error)), worker_(loop) {}

  void write(std::string_view bytes);
  // Runs `task`, perhaps at once, when all that was queued before is written or dropped.
  void when_written(control::Task task);
  // Whether one write has been under way since before forget_progress().
  bool is_stuck() const { return busy_ && !dropping_ && !has_progressed_; }
  void forget_progress() { has_progressed_ = false; }
  // Drops everything from now on.
  void abandon();

 private:
  struct Batch {
    std::string bytes;
    std::vector<control::Task> waiters;
  };

  void write_next_batch();
  void write_on_worker();
  void batch_written();

  int descriptor_;
  std::function<void(int)> on_error_;
  Batch queued_;
  Batch writing_;  // while busy_, only the worker touches its bytes and error_
  int error_ = 0;
  bool busy_ = false;
  bool dropping_ = false;
  std::atomic<bool> has_progressed_ = false;  // the worker sets it too
  BlockingWorker worker_;
};

}  // namespace ringrun::detail
