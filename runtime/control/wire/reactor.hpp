// Wraps the few parts of Asio that the control plane uses, so that only one file compiles Asio.
//
// No callback runs after its object is destroyed, and a callback may destroy its object.
#pragma once

#include <asio/ts/netfwd.hpp>
#include <chrono>
#include <functional>
#include <memory>

#include "base/descriptor.hpp"

namespace ringrun::detail::control {

using Clock = std::chrono::steady_clock;
using Task = std::function<void()>;

// Owns an io_context.
class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  asio::io_context& io() noexcept { return *io_; }
  void run();            // until stop()
  void stop();           // from any thread
  void post(Task task);  // from any thread

 private:
  std::unique_ptr<asio::io_context> io_;
};

class Timer {
 public:
  explicit Timer(asio::io_context& io);
  ~Timer();

  void after(Clock::duration delay, Task task);  // replaces the task that was set before
  void cancel();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Owns a non-blocking descriptor, and says when it is ready. Each task runs once. A new task
// replaces a pending one of the same direction.
class Watch {
 public:
  Watch(asio::io_context& io, Descriptor descriptor);
  ~Watch();

  void when_readable(Task task);
  void when_writable(Task task);
  void forget_requests();

  asio::io_context& io() const noexcept;
  int descriptor() const noexcept;
  Descriptor release();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ringrun::detail::control
