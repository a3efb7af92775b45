// Testing and waiting for requests.
#include <algorithm>
#include <optional>
#include <span>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/requests/api.hpp"
#include "bindings/mpi/requests/request.hpp"
#include "bindings/mpi/requests/search.hpp"

namespace ringrun::detail::mpi {
namespace {

// Null for a request that is null or not begun.
Request* active_request(MPI_Request handle) {
  if (handle == MPI_REQUEST_NULL) return nullptr;
  auto& request = object_of<Request>(handle);
  return request.active ? &request : nullptr;
}

void store_empty_status(MPI_Status* status) {
  store_status(status, kEmptyEnvelope);
  if (status != MPI_STATUS_IGNORE) status->MPI_ERROR = MPI_SUCCESS;
}

// One call that tells the program of requests that have ended. The first error goes to the handler
// of its request. With const handles, as for MPI_Request_get_status, the requests stay active.
template <typename Handle>
class CompletionCall {
 public:
  CompletionCall(int count, Handle* handles) : handles_(handles, checked_count(count)) {
    running_runtime();
    refuse_in_operator();
  }

  void one(bool blocks, int& flag, MPI_Status* status) {
    Request* request = active_request(handles_[0]);
    flag = blocks || request == nullptr || request->test();
    if (flag != 0) report(handles_[0], status);
    if (!failure_) return;
    if (failure_->error_code() == MPIX_ERR_PROC_FAILED_PENDING) flag = 0;
    throw MpiError(*failure_);
  }

  void any(bool blocks, int& index, int& flag, MPI_Status* status) {
    if (blocks || !are_few_and_pending(handles_)) return find_any(blocks, index, flag, status);
    index = MPI_UNDEFINED;
    flag = 0;
  }

  [[gnu::noinline]] void find_any(bool blocks, int& index, int& flag, MPI_Status* status) {
    const FoundRequests found = find_ready(handles_, Wanted::any, blocks);
    index = found.indices.empty() ? MPI_UNDEFINED : found.indices.front();
    flag = !found.has_active || !found.indices.empty();
    if (!found.has_active) store_empty_status(status);
    if (index != MPI_UNDEFINED) report(handles_[index], status);
    if (failure_) throw MpiError(*failure_);
  }

  void some(bool blocks, int& count, int* indices, MPI_Status* statuses) {
    const FoundRequests found = find_ready(handles_, Wanted::some, blocks);
    count = found.has_active ? static_cast<int>(found.indices.size()) : MPI_UNDEFINED;
    // Before any callback, which might search too.
    std::ranges::copy(found.indices, indices);
    for (int at = 0; at < count; ++at) report_into(handles_[indices[at]], statuses, at);
    if (failure_) raise_in_status();
  }

  void all(bool blocks, int& flag, MPI_Status* statuses) {
    flag = blocks || are_all_ready(handles_);
    if (flag == 0) return;
    for (std::size_t at = 0; at < handles_.size(); ++at) report_into(handles_[at], statuses, at);
    if (failure_) raise_in_status();
  }

 private:
  static constexpr bool kRetires = !std::is_const_v<Handle>;

  // Waits for the request, and returns its error code.
  int report(Handle& handle, MPI_Status* status) {
    Request* request = active_request(handle);
    if (request == nullptr) {
      store_empty_status(status);
      return MPI_SUCCESS;
    }
    request->wait();
    if (request->is_pending()) [[unlikely]] {
      return note_pending(*request);
    }
    if (request->extension == nullptr) {
      store_status(status, request->envelope);
    } else {
      request->extension->report(*request, status, kRetires);
    }
    const int code = request->failure == nullptr ? MPI_SUCCESS : note_failure(*request);
    if constexpr (kRetires) {
      request->active = false;
      if (!request->begin) {
        delete request;
        handle = MPI_REQUEST_NULL;
      }
    }
    return code;
  }

  void report_into(Handle& handle, MPI_Status* statuses, std::size_t at) {
    MPI_Status* status = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses + at;
    const int code = report(handle, status);
    if (status != MPI_STATUS_IGNORE) status->MPI_ERROR = code;
  }

  [[gnu::noinline]] int note_failure(const Request& request) {
    if (!failure_) failure_ = request.for_own_handler(*request.failure);
    return request.failure->error_code();
  }

  [[gnu::noinline]] int note_pending(const Request& request) {
    if (!failure_) failure_ = request.for_own_handler(request.pending_error());
    return MPIX_ERR_PROC_FAILED_PENDING;
  }

  // The handler gets the request's own error, and the program MPI_ERR_IN_STATUS.
  [[noreturn]] void raise_in_status() const {
    raise_error(CallName::current(), MPI_COMM_NULL, *failure_);
    throw MpiError(MPI_ERR_IN_STATUS, failure_->what()).for_handler_of(MPI_ERRORS_RETURN);
  }

  std::span<Handle> handles_;
  std::optional<MpiError> failure_;
};

using Retiring = CompletionCall<MPI_Request>;
using Inquiring = CompletionCall<const MPI_Request>;

}  // namespace

[[gnu::flatten]] void api::Wait(MPI_Request& request, MPI_Status* status) {
  int flag = 0;
  Retiring(1, &request).one(true, flag, status);
}

void api::Test(MPI_Request& request, int& flag, MPI_Status* status) {
  Retiring(1, &request).one(false, flag, status);
}

void api::Request_get_status(MPI_Request request, int& flag, MPI_Status* status) {
  Inquiring(1, &request).one(false, flag, status);
}

[[gnu::flatten]] void api::Waitall(int count, MPI_Request* requests, MPI_Status* statuses) {
  int flag = 0;
  Retiring(count, requests).all(true, flag, statuses);
}

void api::Testall(int count, MPI_Request* requests, int& flag, MPI_Status* statuses) {
  Retiring(count, requests).all(false, flag, statuses);
}

void api::Request_get_status_all(int count, const MPI_Request* requests, int& flag,
                                 MPI_Status* statuses) {
  Inquiring(count, requests).all(false, flag, statuses);
}

void api::Waitany(int count, MPI_Request* requests, int& index, MPI_Status* status) {
  int flag = 0;
  Retiring(count, requests).any(true, index, flag, status);
}

[[gnu::flatten]] void api::Testany(int count, MPI_Request* requests, int& index, int& flag,
                                   MPI_Status* status) {
  Retiring(count, requests).any(false, index, flag, status);
}

void api::Request_get_status_any(int count, const MPI_Request* requests, int& index, int& flag,
                                 MPI_Status* status) {
  Inquiring(count, requests).any(false, index, flag, status);
}

void api::Waitsome(int incount, MPI_Request* requests, int& outcount, int* indices,
                   MPI_Status* statuses) {
  Retiring(incount, requests).some(true, outcount, indices, statuses);
}

void api::Testsome(int incount, MPI_Request* requests, int& outcount, int* indices,
                   MPI_Status* statuses) {
  Retiring(incount, requests).some(false, outcount, indices, statuses);
}

void api::Request_get_status_some(int incount, const MPI_Request* requests, int& outcount,
                                  int* indices, MPI_Status* statuses) {
  Inquiring(incount, requests).some(false, outcount, indices, statuses);
}

}  // namespace ringrun::detail::mpi
