#include "runtime/control/wire/reactor.hpp"

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <utility>

namespace ringrun::detail::control {

EventLoop::EventLoop() : io_(std::make_unique<asio::io_context>(1)) {}
EventLoop::~EventLoop() = default;

void EventLoop::run() {
  const auto keep_running = asio::make_work_guard(*io_);
  io_->restart();
  io_->run();
}

// Posted, so that it cannot be lost before run(), and follows the tasks posted earlier.
void EventLoop::stop() {
  post([this] { io_->stop(); });
}

void EventLoop::post(Task task) { asio::post(*io_, std::move(task)); }

// Asio may have queued a handler already when it is cancelled, so handlers check for themselves.
struct Timer::State {
  asio::io_context& io;
  asio::steady_timer timer;
  Task task;
  std::uint64_t generation = 0;

  explicit State(asio::io_context& context) : io(context), timer(context) {}
};

Timer::Timer(asio::io_context& io) : state_(std::make_shared<State>(io)) {}
Timer::~Timer() = default;

void Timer::after(Clock::duration delay, Task task) {
  state_->task = std::move(task);
  const auto run_if_current = [weak = std::weak_ptr(state_), generation = ++state_->generation] {
    Task due;
    if (const auto state = weak.lock(); state && state->generation == generation) {
      due = std::exchange(state->task, nullptr);
    }
    if (due) due();
  };
  // The kernel's timer would cost two system calls and an interrupt.
  if (delay <= Clock::duration::zero()) return asio::post(state_->io, run_if_current);
  state_->timer.expires_after(delay);
  state_->timer.async_wait([run_if_current](const std::error_code&) { run_if_current(); });
}

void Timer::cancel() {
  state_->task = nullptr;
  state_->timer.cancel();
}

struct Watch::State {
  using Kind = asio::posix::stream_descriptor::wait_type;
  struct Request {
    Task task;
    bool armed = false;
  };

  asio::io_context& io;
  asio::posix::stream_descriptor descriptor;
  Request read, write;

  explicit State(asio::io_context& context) : io(context), descriptor(context) {}

  static void request(const std::shared_ptr<State>& self, Request State::*which, Task task) {
    ((*self).*which).task = std::move(task);
    if (std::exchange(((*self).*which).armed, true)) return;
    const Kind kind = which == &State::read ? Kind::wait_read : Kind::wait_write;
    self->descriptor.async_wait(kind, [weak = std::weak_ptr(self), which](const std::error_code&) {
      Task due;
      if (const auto state = weak.lock()) due = std::exchange((*state).*which, {}).task;
      if (due) due();
    });
  }
};

Watch::Watch(asio::io_context& io, Descriptor descriptor) : state_(std::make_shared<State>(io)) {
  state_->descriptor.assign(descriptor.get());
  descriptor.release();
}

// Released first: a forked child's copy would otherwise keep it in the epoll set.
Watch::~Watch() { release(); }

void Watch::when_readable(Task task) { State::request(state_, &State::read, std::move(task)); }
void Watch::when_writable(Task task) { State::request(state_, &State::write, std::move(task)); }

void Watch::forget_requests() {
  state_->read.task = nullptr;
  state_->write.task = nullptr;
}

asio::io_context& Watch::io() const noexcept { return state_->io; }
int Watch::descriptor() const noexcept { return state_->descriptor.native_handle(); }

Descriptor Watch::release() {
  forget_requests();
  return Descriptor(state_->descriptor.release());
}

}  // namespace ringrun::detail::control
