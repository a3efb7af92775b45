#include "bindings/mpi/requests/request.hpp"

#include <array>

#include "bindings/mpi/core/environment.hpp"

namespace ringrun::detail::mpi {
namespace {

// Used only while one thread calls at a time.
struct SpareRequests {
  std::array<void*, 256> memory;
  std::size_t count;
} spare_requests;

bool one_thread_calls() { return environment.thread_level != MPI_THREAD_MULTIPLE; }

}  // namespace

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

void Request::start(Task work) {
  task = std::make_unique<TaskRun>(std::move(work));
  native = task->start();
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
  if (envelope.source >= 0) envelope.source -= first_source;
  if (envelope.cancelled != 0) envelope = {MPI_ANY_SOURCE, MPI_ANY_TAG, 0, 1};
  if (status != RINGRUN_OK) failure = std::make_unique<MpiError>(native_failure(status));
  if (const std::unique_ptr<TaskRun> ended = std::move(task); ended && status == RINGRUN_OK) {
    try {
      ended->rethrow();
    } catch (const std::exception& error) {
      failure = std::make_unique<MpiError>(as_mpi_error(error));
    }
  }
  const bool has_data = failure == nullptr || status == RINGRUN_ERROR_TRUNCATED;
  staging.deliver(!has_data ? 0 : receives ? envelope.bytes : SIZE_MAX);
}

}  // namespace ringrun::detail::mpi
