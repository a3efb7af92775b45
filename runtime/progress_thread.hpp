// Makes progress while the program computes. With nothing to do it sleeps, but for mending RDMA
// links.
#pragma once

#include <condition_variable>
#include <thread>

#include "transport/messaging/wait_loop.hpp"

namespace ringrun::detail {

class Runtime;

class ProgressThread final : private WaitCondition {
 public:
  // With `follows_requests` it works whenever a request is under way, and else only when held.
  ProgressThread(Runtime& runtime, bool follows_requests);
  ProgressThread(const ProgressThread&) = delete;
  ProgressThread& operator=(const ProgressThread&) = delete;
  ~ProgressThread();

  void wake() {
    if (follows_requests_) has_work_.notify_one();
  }

 private:
  friend class ProgressHold;

  bool has_requests();
  bool is_met() override;
  void stand_by();
  void run() noexcept;

  Runtime& runtime_;
  const bool follows_requests_;
  // These two are under the engine's lock.
  bool is_stopping_ = false;
  int holds_ = 0;
  std::condition_variable_any has_work_;
  std::thread thread_;
};

// While one exists, the rank makes progress even if the program makes no call. The thread stands by
// as long as the program's own calls make progress, and takes over within 2 ms of the last.
//
// Make it outside the engine's lock. From the first one on, every call takes that lock, and
// activities may advance on the thread, whatever the program asked for.
class ProgressHold {
 public:
  explicit ProgressHold(Runtime& runtime);
  ProgressHold(const ProgressHold&) = delete;
  ProgressHold& operator=(const ProgressHold&) = delete;
  ~ProgressHold();  // before the runtime's

 private:
  Runtime& runtime_;
};

}  // namespace ringrun::detail
