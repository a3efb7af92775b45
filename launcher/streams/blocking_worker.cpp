#include "launcher/streams/blocking_worker.hpp"

#include <csignal>
#include <utility>

namespace ringrun::detail {
namespace {

// It is ignored by default, so an empty handler has no effect but EINTR.
constexpr int kInterruptingSignal = SIGURG;

// With SIGPIPE and SIGTTIN blocked, a read or write fails, and does not kill or stop the process.
void block_other_signals() {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  ::sigaction(kInterruptingSignal, &action, nullptr);
  sigset_t others;
  ::sigfillset(&others);
  ::sigdelset(&others, kInterruptingSignal);
  ::pthread_sigmask(SIG_SETMASK, &others, nullptr);
}

}  // namespace

BlockingWorker::~BlockingWorker() {
  if (!thread_.joinable()) return;
  std::unique_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
  while (working_) {
    // Repeated, because a signal that arrives just before the blocking call does not interrupt it.
    ::pthread_kill(thread_.native_handle(), kInterruptingSignal);
    changed_.wait_for(lock, std::chrono::milliseconds(5));
  }
  lock.unlock();
  thread_.join();
}

void BlockingWorker::run(control::Task work, control::Task then) {
  {
    const std::lock_guard lock(mutex_);
    work_ = std::move(work);
    then_ = std::move(then);
  }
  if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
  changed_.notify_all();
}

void BlockingWorker::serve() {
  block_other_signals();
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || work_; });
    if (stopping_) return;
    const control::Task work = std::exchange(work_, {});
    working_ = true;
    lock.unlock();
    work();
    lock.lock();
    working_ = false;
    loop_.post(std::move(then_));
    changed_.notify_all();
  }
}

}  // namespace ringrun::detail
