#include "bindings/mpi/requests/detached.hpp"

#include <algorithm>
#include <mutex>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/requests/request.hpp"

namespace ringrun::detail::mpi {
namespace {

using Requests = std::vector<std::unique_ptr<Request>>;

void drop_ended(Requests& requests) {
  std::erase_if(requests, [](const auto& request) { return request->test(); });
}

// Sweeps out ended requests each time that the memory held has doubled. Sweeping then takes linear
// time in all, and ended requests never hold more memory than the live ones did at the last sweep.
class Backlog {
 public:
  void add(std::unique_ptr<Request> request) {
    held_bytes_ += memory_bytes(*request);
    requests_.push_back(std::move(request));
    if (held_bytes_ < next_sweep_bytes_) return;
    drop_ended(requests_);
    held_bytes_ = 0;
    for (const auto& kept : requests_) held_bytes_ += memory_bytes(*kept);
    next_sweep_bytes_ = std::max(kFirstSweepBytes, 2 * held_bytes_);
  }

  Requests take_all() { return std::exchange(*this, {}).requests_; }

 private:
  static constexpr std::size_t kFirstSweepBytes = 4096;

  static std::size_t memory_bytes(const Request& request) {
    return sizeof request + request.staging.copied_bytes();
  }

  Requests requests_;
  std::size_t held_bytes_ = 0;
  std::size_t next_sweep_bytes_ = kFirstSweepBytes;
};

struct DetachedRequests {
  std::mutex mutex;
  Requests with_outputs;  // to be unpacked as soon as they end
  Backlog receives;
  Backlog sends;
  Backlog buffered_sends;
};
// Never destroyed, since a program's static destructors may still call MPI.
DetachedRequests& detached = *new DetachedRequests;

// Waits without the lock, so that other threads can go on.
Requests finish_all(Backlog& backlog) {
  std::unique_lock lock(detached.mutex);
  Requests requests = backlog.take_all();
  lock.unlock();
  for (const auto& request : requests) request->wait();
  return requests;
}

}  // namespace

std::atomic<bool> detached_outputs_exist = false;

void detach(std::unique_ptr<Request> request) {
  if (request->test()) return;
  const std::lock_guard lock(detached.mutex);
  if (request->staging.has_outputs()) {
    detached.with_outputs.push_back(std::move(request));
    detached_outputs_exist = true;
  } else {
    Backlog& backlog = request->receives ? detached.receives : detached.sends;
    backlog.add(std::move(request));
  }
}

void detach_buffered(std::unique_ptr<Request> send) {
  if (send->test()) return;
  const std::lock_guard lock(detached.mutex);
  detached.buffered_sends.add(std::move(send));
}

void finish_buffered_sends() {
  for (const auto& send : finish_all(detached.buffered_sends)) {
    if (send->failure != nullptr) throw MpiError(*send->failure);
  }
  deliver_detached();
}

void finish_detached_sends() {
  finish_all(detached.buffered_sends);
  finish_all(detached.sends);
  deliver_detached();
}

void collect_detached_outputs() {
  if (is_in_operator()) return;  // a later call collects them
  const std::lock_guard lock(detached.mutex);
  drop_ended(detached.with_outputs);
  detached_outputs_exist = !detached.with_outputs.empty();
}

}  // namespace ringrun::detail::mpi
