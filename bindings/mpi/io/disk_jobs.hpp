// A task runs under the engine's lock, and so must not wait for the disk. It hands such work to a
// runner: a thread of the file's in a non-blocking call, and else the thread that called.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>

#include "bindings/mpi/core/task.hpp"
#include "bindings/mpi/io/storage.hpp"

namespace ringrun::detail::mpi::io {

class DiskJob;

class DiskRunner {
 public:
  virtual void submit(DiskJob& job) = 0;
  // For a job that is destroyed early. Returns once the runner no longer uses it.
  virtual void withdraw(DiskJob& job) noexcept = 0;

 protected:
  ~DiskRunner() = default;
};

// Awaiting it throws what the work threw.
class DiskJob final : public Awaited {
 public:
  DiskJob(DiskRunner& runner, const Storage& storage, std::function<void()> work);
  DiskJob(const DiskJob&) = delete;
  DiskJob& operator=(const DiskJob&) = delete;
  ~DiskJob();

  // The job may be gone by the time that this returns.
  void run() noexcept;

  bool is_ready() override { return is_done_.load(std::memory_order_acquire); }
  Wait describe() const override { return storage_.describe_wait(); }
  void await_resume() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  DiskRunner& runner_;
  const Storage& storage_;
  std::function<void()> work_;
  std::exception_ptr error_;
  std::atomic<bool> is_done_ = false;  // its release store publishes what the work did
};

// Runs jobs in the order of their submission. The thread starts with the first.
class DiskThread final : public DiskRunner {
 public:
  DiskThread() = default;
  DiskThread(const DiskThread&) = delete;
  DiskThread& operator=(const DiskThread&) = delete;
  ~DiskThread() { stop(); }

  void submit(DiskJob& job) override;
  void withdraw(DiskJob& job) noexcept override;
  // Ends the thread, once it has run all jobs.
  void stop() noexcept;

 private:
  void serve() noexcept;

  std::mutex mutex_;
  std::condition_variable has_changed_;
  std::deque<DiskJob*> queue_;
  const DiskJob* running_ = nullptr;
  bool is_stopping_ = false;
  std::thread thread_;
};

class CallingThread final : public DiskRunner {
 public:
  // As run_task(), and runs the task's jobs outside the engine's lock.
  void run(Task task);

  void submit(DiskJob& job) override { job_ = &job; }
  void withdraw(DiskJob& /*job*/) noexcept override { job_ = nullptr; }

 private:
  DiskJob* job_ = nullptr;  // under the engine's lock
};

}  // namespace ringrun::detail::mpi::io
