// Advances requests while the program computes. With none under way it costs nothing.
#pragma once

#include <condition_variable>
#include <thread>

#include "transport/messaging/wait_loop.hpp"

namespace ringrun::detail {

class Runtime;

class ProgressThread final : private WaitCondition {
 public:
  explicit ProgressThread(Runtime& runtime);
  ProgressThread(const ProgressThread&) = delete;
  ProgressThread& operator=(const ProgressThread&) = delete;
  ~ProgressThread();

  void wake() { has_work_.notify_one(); }

 private:
  bool is_met() override;
  void run() noexcept;

  Runtime& runtime_;
  bool is_stopping_ = false;  // under the engine's lock
  std::condition_variable_any has_work_;
  std::thread thread_;
};

}  // namespace ringrun::detail
