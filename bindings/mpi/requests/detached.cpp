#include "bindings/mpi/requests/detached.hpp"

#include <algorithm>
#include <mutex>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/requests/request.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi {
namespace {

// Never destroyed, since a program's static destructors may still call MPI.
Backlog& detached_sends = *new Backlog;
Backlog& other_detached = *new Backlog;

std::size_t memory_bytes(const Request& request) {
  return sizeof request + request.staging.copied_bytes();
}

}  // namespace

void Backlog::add(std::shared_ptr<Request> request) {
  std::vector<Entry> swept;  // destroyed without the lock, since they may free communicators
  const std::lock_guard lock(running_runtime()->loop());
  held_bytes_ += memory_bytes(*request);
  entries_.push_back({std::move(request), added_++});
  if (held_bytes_ < next_sweep_bytes_) return;
  std::ranges::move(entries_, std::back_inserter(swept));
  entries_.clear();
  held_bytes_ = 0;
  for (Entry& entry : swept) {
    if (entry.request->unfinished() == nullptr) continue;
    held_bytes_ += memory_bytes(*entry.request);
    entries_.push_back(std::move(entry));
  }
  next_sweep_bytes_ = std::max(kFirstSweepBytes, 2 * held_bytes_);
}

const ringrun_request* Backlog::oldest_unfinished(std::uint64_t end_number) {
  for (; !entries_.empty() && entries_.front().number < end_number; entries_.pop_front()) {
    if (const ringrun_request* unfinished = entries_.front().request->unfinished())
      return unfinished;
  }
  return nullptr;
}

Task Backlog::flush() {
  const std::uint64_t end_number = added_;
  Condition all_done([&] { return oldest_unfinished(end_number) == nullptr; },
                     [&] {
                       const ringrun_request* send = oldest_unfinished(end_number);
                       return send != nullptr ? describe_wait(*send, send->runtime->journal())
                                              : Wait{};
                     });
  co_await all_done;
}

void Backlog::finish_messages(std::uint64_t context) {
  ringrun_runtime& runtime = *running_runtime();
  // Another thread may sweep during a wait. The copy is destroyed without the lock.
  std::deque<Entry> entries;
  runtime.with_engine([&] {
    entries = entries_;
    for (const Entry& entry : entries) {
      const ringrun_request* message = entry.request->unfinished();
      if (message == nullptr || message->comm != nullptr || message->transfer.context != context)
        continue;
      wait_until(
          runtime.loop(), runtime.journal(), [&] { return entry.request->unfinished() != message; },
          [&] { return describe_wait(*message, runtime.journal()); });
    }
  });
}

void detach(std::unique_ptr<Request> freed) {
  if (freed->test() && !freed->is_pending()) return;
  // The progress thread may sweep it out, and must not touch the pool of spare requests.
  std::shared_ptr<Request> request(freed.release(), [](const Request* ended) { ::delete ended; });
  const bool is_plain_send = request->native->message.is_send && request->is_point_to_point &&
                             request->task == nullptr && request->extension == nullptr;
  if (!is_plain_send) return keep_until_done(std::move(request));
  request->comm = {};
  detach_send(std::move(request));
}

void detach_send(std::shared_ptr<Request> send) { detached_sends.add(std::move(send)); }

void keep_until_done(std::shared_ptr<Request> request) { other_detached.add(std::move(request)); }

void finish_detached_sends() { run_task(detached_sends.flush()); }

void finish_detached_on(const ringrun_comm& comm) {
  detached_sends.finish_messages(comm.engine.group().context);
  other_detached.finish_messages(comm.engine.group().context);
}

void forget_detached() { detached_sends = other_detached = {}; }

}  // namespace ringrun::detail::mpi
