#include "bindings/mpi/request.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "bindings/mpi/environment.hpp"

namespace ringrun::detail::mpi {
namespace {

// Used only while one thread calls at a time.
struct SpareRequests {
  std::array<void*, 256> memory;
  std::size_t count;
} spare_requests;

bool one_thread_calls() { return environment.thread_level != MPI_THREAD_MULTIPLE; }

using Requests = std::vector<std::unique_ptr<Request>>;

struct DetachedRequests {
  static constexpr std::size_t kFirstSweep = 16;

  std::mutex mutex;
  Requests with_outputs;
  Requests others;
  std::size_t next_sweep = kFirstSweep;  // doubles with the backlog, which keeps sweeps linear
};
DetachedRequests& detached = *new DetachedRequests;

void drop_ended(Requests& requests) {
  std::erase_if(requests, [](const auto& request) { return request->test(); });
}

}  // namespace

std::atomic<bool> detached_outputs_exist = false;

void* Request::operator new(std::size_t bytes) {
  if (one_thread_calls() && spare_requests.count > 0) {
    return spare_requests.memory[--spare_requests.count];
  }
  return ::operator new(bytes);
}

void Request::operator delete(void* memory) {
  if (one_thread_calls() && spare_requests.count < spare_requests.memory.size()) {
    spare_requests.memory[spare_requests.count++] = memory;
  } else {
    ::operator delete(memory);
  }
}

void Request::wait() {
  if (native == nullptr) return;
  end(ringrun_wait(native, receives ? &envelope : nullptr));
}

bool Request::test() {
  if (native == nullptr) return true;
  int completed = 0;
  const ringrun_status status = ringrun_test(native, &completed, receives ? &envelope : nullptr);
  if (completed == 0 && status == RINGRUN_OK) return false;
  end(status);
  return true;
}

void Request::end(ringrun_status status) {
  native = nullptr;
  if (envelope.cancelled != 0) envelope = {MPI_ANY_SOURCE, MPI_ANY_TAG, 0, 1};
  if (status != RINGRUN_OK) failure = std::make_unique<Failure>(native_failure(status));
  const bool has_data = status == RINGRUN_OK || status == RINGRUN_ERROR_TRUNCATED;
  staging.deliver(!has_data ? 0 : receives ? envelope.bytes : SIZE_MAX);
}

void detach(std::unique_ptr<Request> request) {
  if (request->test()) return;
  const std::lock_guard lock(detached.mutex);
  if (request->staging.has_outputs()) {
    detached.with_outputs.push_back(std::move(request));
    detached_outputs_exist = true;
    return;
  }
  detached.others.push_back(std::move(request));
  if (detached.others.size() >= detached.next_sweep) {
    drop_ended(detached.others);
    detached.next_sweep = std::max(DetachedRequests::kFirstSweep, 2 * detached.others.size());
  }
}

void collect_detached_outputs() {
  const std::lock_guard lock(detached.mutex);
  drop_ended(detached.with_outputs);
  detached_outputs_exist = !detached.with_outputs.empty();
}

void finish_detached_sends() {
  Requests sends;
  {
    const std::lock_guard lock(detached.mutex);
    for (auto& request : detached.others) {
      if (!request->receives) sends.push_back(std::move(request));
    }
    std::erase(detached.others, nullptr);
  }
  for (const auto& request : sends) request->wait();
  deliver_detached();
}

}  // namespace ringrun::detail::mpi
