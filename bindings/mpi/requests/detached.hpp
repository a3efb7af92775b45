// Requests that nobody waits for: buffered sends, and those that the program has freed.
#pragma once

#include <atomic>
#include <memory>

namespace ringrun::detail::mpi {

struct Request;

// These let an operation finish by itself.
void detach(std::unique_ptr<Request> request);
void detach_buffered(std::unique_ptr<Request> send);

// These return once the messages need no further call from this rank.
void finish_buffered_sends();
void finish_detached_sends();  // the buffered ones too

extern std::atomic<bool> detached_outputs_exist;
void collect_detached_outputs();

// A program can only infer from a later call that a freed receive has ended. So every call that
// completes something also unpacks the freed receives that have ended.
inline void deliver_detached() {
  if (detached_outputs_exist.load(std::memory_order_relaxed)) [[unlikely]] {
    collect_detached_outputs();
  }
}

}  // namespace ringrun::detail::mpi
