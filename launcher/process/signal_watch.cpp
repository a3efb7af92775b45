#include "launcher/process/signal_watch.hpp"

#include <fcntl.h>

#include <atomic>

#include "launcher/process/children.hpp"
#include "launcher/process/pipe_ends.hpp"

namespace ringrun::detail {
namespace {

std::atomic<int> signal_pipe_writer{-1};

void note_signal(int number) {
  const int saved_errno = errno;
  const auto byte = static_cast<unsigned char>(number);
  [[maybe_unused]] const ssize_t ignored = ::write(signal_pipe_writer, &byte, 1);
  errno = saved_errno;
}

// The pipe is never closed: a handler may still be running on another thread as a watch ends. A
// forked child needs its own.
Descriptor open_signal_pipe() {
  static pid_t owner = 0;
  static int reader = -1;
  if (owner != ::getpid()) {
    Pipe pipe = make_pipe();
    signal_pipe_writer = non_blocking(std::move(pipe.writer)).release();
    reader = non_blocking(std::move(pipe.reader)).release();
    owner = ::getpid();
  }
  for (char stale = 0; ::read(reader, &stale, 1) > 0;) {
  }
  return Descriptor::checked(::fcntl(reader, F_DUPFD_CLOEXEC, 0), "watch for signals");
}

}  // namespace

SignalWatch::SignalWatch(asio::io_context& io, const std::vector<int>& numbers,
                         std::function<void(int)> on_signal)
    : caught_(io, open_signal_pipe()), on_signal_(std::move(on_signal)) {
  struct sigaction action {};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  for (const int number : numbers) {
    ::sigaction(number, &action, &old_actions_.emplace_back(number, action).second);
  }
  const sigset_t wanted = signal_set(numbers);
  ::pthread_sigmask(SIG_UNBLOCK, &wanted, &old_mask_);
  caught_.when_readable([this] { deliver(); });
}

SignalWatch::~SignalWatch() {
  ::pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
  for (const auto& [number, action] : old_actions_) ::sigaction(number, &action, nullptr);
}

void SignalWatch::deliver() {
  for (unsigned char number = 0; ::read(caught_.descriptor(), &number, 1) > 0;) on_signal_(number);
  caught_.when_readable([this] { deliver(); });
}

bool is_ignored(int signal_number) {
  struct sigaction action {};
  return ::sigaction(signal_number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace ringrun::detail
