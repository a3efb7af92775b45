#include "tcpbench/net/waiting.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <ctime>

namespace ringrun::detail::tcpbench {

double now_seconds() noexcept {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

PollFlag::PollFlag()
    : fd_(Descriptor::checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd")) {}

void PollFlag::raise() noexcept {
  const int saved_errno = errno;
  raised_.store(true, std::memory_order_relaxed);
  ::eventfd_write(fd_.get(), 1);
  errno = saved_errno;
}

void PollFlag::clear() noexcept {
  eventfd_t count = 0;
  ::eventfd_read(fd_.get(), &count);
  raised_.store(false, std::memory_order_relaxed);
}

bool poll_until(std::span<pollfd> watched, double deadline) {
  constexpr double kLongestSleepSeconds = 3600;
  for (;;) {
    const double seconds = std::clamp(deadline - now_seconds(), 0.0, kLongestSleepSeconds);
    const auto whole = static_cast<time_t>(seconds);
    const timespec timeout{whole, static_cast<long>((seconds - static_cast<double>(whole)) * 1e9)};
    const int ready = ::ppoll(watched.data(), watched.size(), &timeout, nullptr);
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) throw_system_error("wait for a socket");
    if (ready == 0 && now_seconds() >= deadline) return false;
  }
}

bool wait_until(int fd, short events, double deadline, const PollFlag& stop) {
  std::array<pollfd, 2> watched{{{fd, events}, {stop.fd(), POLLIN}}};
  const bool ready = poll_until(watched, deadline);
  if (watched[1].revents != 0) throw Interrupted();
  return ready;
}

}  // namespace ringrun::detail::tcpbench
