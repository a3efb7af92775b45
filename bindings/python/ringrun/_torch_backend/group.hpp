// What a backend shares with its unfinished calls: the communicator, threads, and how they end.
#pragma once

#include <atomic>
#include <shared_mutex>
#include <torch/csrc/distributed/c10d/Work.hpp>
#include <unordered_map>

#include "error.hpp"
#include "gpu_stream.hpp"
#include "steps.hpp"
#include "watchdog.hpp"

namespace ringrun::pytorch {

class Group {
 public:
  // Keeps the communicator from being closed. Every use of the library needs one.
  class Use {
   public:
    explicit Use(Group& group) : group_(group), lock_(group.users_) { group.check_open(); }

    ringrun_comm* comm() const { return group_.comm_; }

    // For the status of every call. To close a group ends its waits as if they had succeeded.
    void check(int status) const {
      if (status != 0) {
        if (status != kInvalidArgument && status != kTruncated) group_.has_seen_verdict_ = true;
        throw latest_error(status);
      }
      group_.check_open();
    }

   private:
    Group& group_;
    std::shared_lock<std::shared_timed_mutex> lock_;
  };

  explicit Group(ringrun_comm* comm)
      : place{ringrun_rank(comm), ringrun_size(comm)}, watchdog(comm), comm_(comm) {}

  bool is_open() const { return state_ == State::open; }

  // With `submission` held.
  void name_elements(const Use& use, c10::ScalarType dtype) {
    if (dtype == named_dtype_) return;
    const std::string name = name_of(dtype);
    use.check(ringrun_private_name_elements(comm_, dtype == c10::kByte ? nullptr : name.c_str()));
    named_dtype_ = dtype;
  }

  // An unfinished call's tensors must live even if the program drops its Work.
  void hold(const c10::intrusive_ptr<c10d::Work>& work, std::size_t tensor_bytes) {
    const std::lock_guard lock(mutex_);
    const std::size_t bytes = tensor_bytes + kBytesForEachWork;
    unfinished_.try_emplace(work.get(), work, bytes);
    held_bytes_ += bytes;
  }

  // Returns the reference, for the caller to drop outside its locks.
  c10::intrusive_ptr<c10d::Work> release(const c10d::Work* work) {
    const std::lock_guard lock(mutex_);
    auto held = unfinished_.extract(work);
    if (held.empty()) return {};
    held_bytes_ -= held.mapped().second;
    sweep_at_bytes_ = std::min(sweep_at_bytes_, 2 * held_bytes_ + kFirstSweepBytes);
    return std::move(held.mapped().first);
  }

  // Completes the calls that nobody waits for, whenever the memory that is held has doubled.
  void sweep() {
    if (const std::lock_guard lock(mutex_); held_bytes_ < sweep_at_bytes_) return;
    for (const auto& work : unfinished()) work->isCompleted();
    const std::lock_guard lock(mutex_);
    sweep_at_bytes_ = 2 * held_bytes_ + kFirstSweepBytes;
  }

  // For the buffers of a call that was cut short, since a frame may be on its way to or from them.
  void retain(std::vector<Step> steps) {
    const std::lock_guard lock(mutex_);
    retained_.push_back(std::move(steps));
  }

  bool retains_buffers() {
    const std::lock_guard lock(mutex_);
    return !retained_.empty() || !unfinished_.empty();
  }

  // Unless it `aborts`, it first finishes the collectives and sends that are under way. Afterwards
  // no thread uses the communicator. Returns whether a call had raised the job's verdict before.
  bool close(bool aborts) {
    const bool has_seen_verdict = has_seen_verdict_;
    if (!is_open()) return has_seen_verdict;
    if (!aborts) drain();
    state_ = aborts ? State::aborted : State::destroyed;
    // A thread that has just found the group open may begin another call, so this is repeated.
    do {
      interrupt(aborts);
    } while (!users_.try_lock_for(std::chrono::milliseconds(1)));
    interrupt(aborts);
    users_.unlock();

    watchdog.stop();
    for (Tasks* tasks : {&deferred_calls, &futures, &message_futures}) {
      tasks->stop();
      // A thread that is inside PyTorch when the interpreter ends aborts the process. But a
      // callback may be stuck, and a rank that is failing must leave.
      tasks->await_idle(std::chrono::seconds(1));
    }
    for (const auto& work : unfinished()) work->isCompleted();
    return has_seen_verdict;
  }

  const Place place;
  // Held while a collective and its copies are handed to the library.
  std::mutex submission;
  Watchdog watchdog;
  GpuStream gpu_stream;
  Tasks deferred_calls{Tasks::Order::one_by_one};
  Tasks futures{Tasks::Order::one_by_one};
  Tasks message_futures{Tasks::Order::side_by_side};  // a message may wait long

 private:
  enum class State { open, destroyed, aborted };

  static constexpr std::size_t kFirstSweepBytes = 1 << 20;
  static constexpr std::size_t kBytesForEachWork = 16 << 10;

  void check_open() const {
    if (is_open()) return;
    throw Error(state_ == State::aborted ? "the process group was aborted"
                                         : "the process group was destroyed",
                kInvalidArgument);
  }

  std::vector<c10::intrusive_ptr<c10d::Work>> unfinished() {
    const std::lock_guard lock(mutex_);
    std::vector<c10::intrusive_ptr<c10d::Work>> all;
    all.reserve(unfinished_.size());
    for (const auto& [key, held] : unfinished_) all.push_back(held.first);
    return all;
  }

  // A future's callback may begin further calls.
  void drain() {
    for (bool has_waited = true; std::exchange(has_waited, false);) {
      futures.await_idle();
      for (const auto& work : unfinished()) {
        const c10d::OpType type = work->retrieveOpType();
        const bool receives = type == c10d::OpType::RECV || type == c10d::OpType::RECVANYSOURCE;
        if (work->isCompleted() || receives) continue;
        has_waited = true;
        try {
          work->wait();
        } catch (const std::exception&) {
          // The Work keeps its error, and a verdict is raised again when the rank leaves the job.
        }
      }
    }
  }

  // These fail only if the job has, and then no call waits or touches a buffer.
  void interrupt(bool aborts) {
    ringrun_private_end_waits(comm_);
    if (aborts) ringrun_private_abandon(comm_);
  }

  ringrun_comm* comm_;
  std::shared_timed_mutex users_;
  std::atomic<State> state_ = State::open;
  std::atomic<bool> has_seen_verdict_ = false;
  c10::ScalarType named_dtype_ = c10::kByte;

  std::mutex mutex_;  // guards the rest
  std::unordered_map<const c10d::Work*, std::pair<c10::intrusive_ptr<c10d::Work>, std::size_t>>
      unfinished_;
  std::size_t held_bytes_ = 0;
  std::size_t sweep_at_bytes_ = kFirstSweepBytes;
  std::vector<std::vector<Step>> retained_;
};

}  // namespace ringrun::pytorch
