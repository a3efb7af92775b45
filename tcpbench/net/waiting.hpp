// Time, and waits that another thread or a signal handler can end.
#pragma once

#include <poll.h>

#include <atomic>
#include <limits>
#include <span>

#include "base/descriptor.hpp"

namespace ringrun::detail::tcpbench {

inline constexpr double kNever = std::numeric_limits<double>::infinity();

// The monotonic clock. Every deadline and every `*_at` in this folder is one of its readings.
double now_seconds() noexcept;

// A flag that can also be polled. raise() is safe in a signal handler.
class PollFlag {
 public:
  PollFlag();
  void raise() noexcept;
  void clear() noexcept;
  bool raised() const noexcept { return raised_.load(std::memory_order_relaxed); }
  int fd() const noexcept { return fd_.get(); }

 private:
  Descriptor fd_;
  std::atomic<bool> raised_{false};
};

class Interrupted : public Error {
 public:
  Interrupted() : Error(Fault::system, "the test was interrupted") {}
};

// Returns false at the deadline. What is ready by then is still seen.
bool poll_until(std::span<pollfd> watched, double deadline);
// The same for one descriptor, or for none if it is -1. Throws Interrupted if `stop` is raised.
bool wait_until(int fd, short events, double deadline, const PollFlag& stop);

}  // namespace ringrun::detail::tcpbench
