// One call of PyTorch's, from its start to its end.
//
// A blocking call runs on the caller's thread. An asynchronous one becomes requests of the library,
// which its progress thread advances and a waiter completes. But the library cannot queue
// PyTorch's copies on a GPU, so such a collective is deferred: a thread of the group's runs it as a
// blocking call, and the collectives behind it too.
#pragma once

#include <ATen/core/ivalue.h>
#include <ATen/record_function.h>

#include "group.hpp"
#include "interpreter.hpp"

namespace ringrun::pytorch {

struct CallKind {
  c10d::OpType type;
  const char* title;  // for the profiler
};

class Work final : public c10d::Work {
 public:
  Work(std::shared_ptr<Group> group, const CallKind& kind, std::vector<Step> steps,
       std::chrono::milliseconds timeout, std::uint64_t sequence, std::optional<c10::Device> gpu)
      : c10d::Work(group->place.rank, kind.type, at::hasCallbacks() ? kind.title : nullptr,
                   profiled_inputs(steps)),
        group_(std::move(group)),
        steps_(std::move(steps)),
        timeout_{timeout, kind.title},
        sequence_(sequence) {
    if (gpu) order_.emplace(group_->gpu_stream.on(*gpu, Group::Use(*group_).comm()));
  }

  void run_blocking() {
    const WithoutInterpreterLock unlocked;
    group_->deferred_calls.await_idle();
    run_to_end();
    if (const std::exception_ptr error = exception()) std::rethrow_exception(error);
  }

  void start(std::vector<at::Tensor> results) {
    const WithoutInterpreterLock unlocked;
    results_ = std::move(results);
    if (timeout_.exists()) started_at_ = Clock::now();
    is_deferred_ = !is_message() && (order_ || !group_->deferred_calls.is_idle());
    std::size_t bytes = 0;
    for (const Step& step : steps_) bytes += step.input.bytes() + step.output.bytes();
    group_->sweep();
    std::unique_lock lock(progress_);
    group_->hold(self(), bytes);
    if (is_deferred_) return group_->deferred_calls.post([work = self()] { work->run_to_end(); });
    try {
      submit(false);
    } catch (...) {
      // Requests that were made before the failure are left for a sweep to complete.
      if (requests_.empty()) end(lock, std::current_exception());
      throw;
    }
  }

  bool isCompleted() override {
    if (poll()) return true;
    if (!timeout_.exists() || is_message() || is_deferred_) return false;
    if (Clock::now() - started_at_ < timeout_.length) return false;
    await(std::chrono::milliseconds(0));  // until the watchdog ends the job
    return true;
  }

  // Its own `limit` ends only this wait. The call's timeout ends the job.
  bool wait(std::chrono::milliseconds limit) override {
    if (limit <= kNoTimeout) {
      await(timeout_.length);
    } else if (!poll_for(limit)) {
      throw Error(c10::str("the operation timed out: it has not ended after ",
                           double(limit.count()) / 1000, " s"),
                  kTimeout);
    }
    if (const std::exception_ptr error = exception()) std::rethrow_exception(error);
    synchronize();
    return true;
  }

  std::vector<at::Tensor> result() override {
    wait(kNoTimeout);
    return results_;
  }

  int sourceRank() const override {
    TORCH_CHECK(receives() && has_ended_, "only a receive that has ended has a source");
    return envelope_.source;
  }

  std::uint64_t getSequencenumber() const override { return sequence_; }

  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
    {
      const std::lock_guard lock(mutex_);
      if (future_) return future_;
      std::vector<c10::Device> devices;
      if (order_) devices.push_back(order_->stream().device());
      future_ = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors(), devices);
    }
    if (is_message()) {
      // It polls, since a rank that only has a receive posted is not waiting.
      group_->message_futures.post([work = self()] {
        while (!work->poll_for(std::chrono::hours(1))) continue;
        work->complete_future();
      });
    } else if (group_->futures.is_current_thread()) {
      complete_future();  // a callback may wait for this future, and the queue waits for it
    } else {
      group_->futures.post([work = self()] { work->complete_future(); });
    }
    return future_;
  }

 private:
  static std::optional<std::vector<at::Tensor>> profiled_inputs(const std::vector<Step>& steps) {
    if (!at::hasCallbacks()) return std::nullopt;
    std::vector<at::Tensor> inputs;
    for (const Step& step : steps) {
      const at::TensorList tensors = step.input.tensors();
      inputs.insert(inputs.end(), tensors.begin(), tensors.end());
    }
    return inputs;
  }

  c10::intrusive_ptr<Work> self() { return c10::intrusive_ptr<Work>::reclaim_copy(this); }
  bool is_message() const { return opType_ == c10d::OpType::SEND || receives(); }
  bool receives() const {
    return opType_ == c10d::OpType::RECV || opType_ == c10d::OpType::RECVANYSOURCE;
  }

  void run_to_end() {
    std::unique_lock lock(progress_);
    std::exception_ptr error;
    try {
      submit(true);
      if (order_) order_->finish();
    } catch (...) {
      error = std::current_exception();
    }
    end(lock, error);
  }

  // Messages are outside the order of collectives, and so are their copies.
  void submit(bool blocks) {
    std::unique_lock in_order(group_->submission, std::defer_lock);
    if (!is_message()) in_order.lock();
    const Group::Use use(*group_);
    const Watchdog::Watch watch(group_->watchdog, blocks ? timeout_ : Timeout{}, timeout_.length);
    has_begun_ = true;
    c10::OptionalStreamGuard on_groups_stream;
    if (order_) {
      on_groups_stream.reset_stream(order_->stream());
      order_->begin();
    }
    const auto call = [&](const auto& function) {
      ringrun_request* request = nullptr;
      const int status = function(blocks ? nullptr : &request);
      if (request != nullptr) requests_.push_back(request);
      use.check(status);
    };
    const auto copy = [&](Block& block, bool unpacks) {
      if (order_) return block.copy_on_gpu(unpacks);
      ringrun_comm* queue = is_message() ? nullptr : use.comm();
      call([&](auto** request) { return block.copy_on_host(queue, unpacks, request); });
    };
    for (Step& step : steps_) {
      if (!is_message()) group_->name_elements(use, step.named_dtype);
      if (step.input.must_pack()) copy(step.input, false);
      call([&](auto** request) {
        return step.call(use.comm(), step.input.data(), step.output.data(), request);
      });
      for (Block* block : {&step.input, &step.output}) {
        if (block->must_unpack() && !is_message()) copy(*block, true);
      }
    }
  }

  // Returns whether all requests have completed.
  bool complete_requests(std::optional<std::chrono::milliseconds> time_left) {
    const Group::Use use(*group_);
    const Watchdog::Watch watch(group_->watchdog, time_left ? timeout_ : Timeout{},
                                time_left.value_or(kNoTimeout));
    for (; completed_requests_ < requests_.size(); ++completed_requests_) {
      ringrun_request* request = requests_[completed_requests_];
      if (time_left) use.check(ringrun_private_await(use.comm(), request));
      int completed = 0;
      use.check(ringrun_test(request, &completed, reinterpret_cast<ringrun_envelope*>(&envelope_)));
      if (completed == 0) return false;
    }
    if (receives() && steps_[0].input.must_unpack()) {
      if (order_) {
        const c10::StreamGuard on_groups_stream(order_->stream());
        steps_[0].input.copy_on_gpu(true);
      } else {
        use.check(steps_[0].input.copy_on_host(nullptr, true, nullptr));
      }
    }
    if (order_) order_->finish();
    return true;
  }

  void advance(std::unique_lock<std::mutex>& lock,
               std::optional<std::chrono::milliseconds> time_left) {
    if (has_ended_) return;
    std::exception_ptr error;
    try {
      if (!complete_requests(time_left)) return;
    } catch (...) {
      error = std::current_exception();
    }
    end(lock, error);
  }

  bool poll() {
    if (has_ended_ || is_deferred_) return has_ended_;
    if (std::unique_lock lock(progress_, std::try_to_lock); lock) advance(lock, std::nullopt);
    return has_ended_;
  }

  bool poll_for(std::chrono::milliseconds limit) {
    constexpr std::chrono::microseconds kShortestPause{20}, kLongestPause{2000};
    const WithoutInterpreterLock unlocked;
    const Clock::time_point start = Clock::now();
    for (auto pause = kShortestPause; !poll(); pause = std::min(2 * pause, kLongestPause)) {
      if (std::chrono::floor<std::chrono::milliseconds>(Clock::now() - start) >= limit)
        return false;
      std::this_thread::sleep_for(pause);
    }
    return true;
  }

  void await(std::chrono::milliseconds time_left) {
    if (has_ended_) return;
    const WithoutInterpreterLock unlocked;
    if (is_deferred_) {
      std::unique_lock lock(mutex_);
      cv_.wait(lock, [this] { return completed_; });
      has_ended_ = true;
    } else {
      std::unique_lock lock(progress_);
      advance(lock, time_left);
    }
  }

  // It lets go of `lock` before it frees tensors, which can take the interpreter's lock.
  void end(std::unique_lock<std::mutex>& lock, const std::exception_ptr& error) {
    std::vector<Step> steps = std::move(steps_);
    if (error && has_begun_ && !group_->is_open()) group_->retain(std::move(steps));
    const c10::intrusive_ptr<c10d::Work> held = group_->release(this);
    finish(error);
    has_ended_ = true;
    lock.unlock();
  }

  void complete_future() {
    await(timeout_.length);
    try {
      if (const std::exception_ptr error = exception()) return future_->setError(error);
      // The future records events on the current stream, which must not be the program's.
      c10::OptionalStreamGuard on_groups_stream;
      if (order_) on_groups_stream.reset_stream(order_->stream());
      future_->markCompleted(c10::IValue(results_));
    } catch (...) {
      future_->setErrorIfNeeded(std::current_exception());
    }
  }

  const std::shared_ptr<Group> group_;
  std::vector<Step> steps_;  // until it ends
  const Timeout timeout_;
  const std::uint64_t sequence_;
  std::optional<StreamOrder> order_;  // of a call on GPU memory
  std::vector<at::Tensor> results_;
  Clock::time_point started_at_;
  bool is_deferred_ = false;
  std::atomic<bool> has_ended_ = false;
  c10::intrusive_ptr<c10::ivalue::Future> future_;

  std::mutex progress_;  // the library lets one thread complete a request, once
  bool has_begun_ = false;
  c10::SmallVector<ringrun_request*, 3> requests_;
  std::size_t completed_requests_ = 0;
  Envelope envelope_{};
};

}  // namespace ringrun::pytorch
