#include "runtime/worlds/porter.hpp"

#include <fcntl.h>
#include <pthread.h>

#include "base/library_thread.hpp"

namespace ringrun::detail {

Porter::Porter(PortRange range, std::chrono::seconds host_timeout,
               std::function<void(const std::exception&)> on_failure)
    : ports_(loop_.io(), range, host_timeout) {
  thread_ = start_library_thread([this, on_failure = std::move(on_failure)] {
    ::pthread_setname_np(::pthread_self(), "ringrun-porter");
    for (;;) {
      try {
        return loop_.run();
      } catch (const std::exception& error) {
        on_failure(error);
      }
    }
  });
}

Porter::~Porter() {
  loop_.stop();
  thread_.join();
}

void Porter::post_after(control::Clock::duration delay, control::Task task) {
  post([this, delay, task = std::move(task)] {
    const auto timer = timers_.emplace(timers_.end(), io());
    timer->after(delay, [this, timer, task] {
      timers_.erase(timer);
      task();
    });
  });
}

void Porter::when_ready(int socket, bool to_read, control::Task task) {
  const auto watch = watches_.emplace(
      watches_.end(), io(),
      Descriptor::checked(::fcntl(socket, F_DUPFD_CLOEXEC, 0), "watch the socket"));
  control::Task on_ready = [this, watch, task = std::move(task)] {
    watches_.erase(watch);
    task();
  };
  to_read ? watch->when_readable(std::move(on_ready)) : watch->when_writable(std::move(on_ready));
}

}  // namespace ringrun::detail
