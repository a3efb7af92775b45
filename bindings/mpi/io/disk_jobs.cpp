#include "bindings/mpi/io/disk_jobs.hpp"

#include "base/library_thread.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi::io {

DiskJob::DiskJob(DiskRunner& runner, const Storage& storage, std::function<void()> work)
    : runner_(runner), storage_(storage), work_(std::move(work)) {
  runner.submit(*this);
}

DiskJob::~DiskJob() {
  if (!is_done_.load(std::memory_order_acquire)) runner_.withdraw(*this);
}

void DiskJob::run() noexcept {
  try {
    work_();
  } catch (...) {
    error_ = std::current_exception();
  }
  is_done_.store(true, std::memory_order_release);
}

void DiskThread::submit(DiskJob& job) {
  const std::lock_guard lock(mutex_);
  if (!thread_.joinable()) thread_ = start_library_thread(&DiskThread::serve, this);
  queue_.push_back(&job);
  has_changed_.notify_all();
}

void DiskThread::withdraw(DiskJob& job) noexcept {
  std::unique_lock lock(mutex_);
  std::erase(queue_, &job);
  has_changed_.wait(lock, [&] { return running_ != &job; });
}

void DiskThread::stop() noexcept {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  has_changed_.notify_all();
  thread_.join();
}

void DiskThread::serve() noexcept {
  ::pthread_setname_np(::pthread_self(), "ringrun-disk");
  std::unique_lock lock(mutex_);
  while (true) {
    has_changed_.wait(lock, [this] { return is_stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    DiskJob* const job = queue_.front();
    queue_.pop_front();
    running_ = job;
    lock.unlock();
    job->run();
    wake_waiters();
    lock.lock();
    running_ = nullptr;
    has_changed_.notify_all();
  }
}

void CallingThread::run(Task task) {
  Runtime& runtime = *running_runtime();
  TaskRun running(std::move(task));
  ringrun_request* const request = running.start();
  while (true) {
    DiskJob* job = nullptr;
    runtime.with_engine([&] {
      wait_until(
          runtime.loop(), runtime.journal(), [&] { return job_ != nullptr || request->is_done(); },
          [&] { return running.describe_wait(); });
      job = std::exchange(job_, nullptr);
    });
    if (job == nullptr) break;
    job->run();
  }
  check(ringrun_wait(request, nullptr));
  running.rethrow();
}

}  // namespace ringrun::detail::mpi::io
