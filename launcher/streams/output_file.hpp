#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/streams/blocking_worker.hpp"

namespace ringrun::detail {

// Standard output or standard error, with a queue before it. Its users bound the queue.
class OutputFile {
 public:
  // `on_error` is called once, with errno. All later bytes are dropped.
  OutputFile(control::EventLoop& loop, int descriptor, std::function<void(int)> on_error);

  void write(std::string_view bytes);
  // Runs `task`, perhaps at once, when all that was queued before is written or dropped.
  void when_written(control::Task task);
  // Drops everything from now on, if a write is under way.
  void abandon_if_blocked();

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
  Batch writing_;  // its bytes, like error_, are the worker's while busy_
  int error_ = 0;
  bool busy_ = false;
  bool dropping_ = false;
  BlockingWorker worker_;
};

}  // namespace ringrun::detail
