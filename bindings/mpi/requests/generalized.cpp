// Generalized requests, whose operation the program carries out itself.
#include <fmt/format.h>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/requests/api.hpp"
#include "bindings/mpi/requests/request.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi {
namespace {

MpiError callback_failure(const char* callback, int code) {
  return {code, fmt::format("a generalized request's {} function returned {}", callback, code)};
}

// The callbacks run without the engine's lock, since they may call MPI.
class Generalized final : public RequestExtension {
 public:
  Generalized(MPI_Grequest_query_function* on_query, MPI_Grequest_free_function* on_free,
              MPI_Grequest_cancel_function* on_cancel, void* state)
      : query_(on_query), free_(on_free), cancel_(on_cancel), state_(state) {}

  void complete(Request& request) {
    Runtime& runtime = *running_runtime();
    std::unique_ptr<Request> freed;
    {
      const std::lock_guard lock(runtime.loop());
      if (is_complete_) fail(MPI_ERR_REQUEST, "the generalized request is complete already");
      is_complete_ = true;
      freed = std::move(freed_);
      runtime.messenger().matcher().finish(request.native->transfer);
      runtime.messenger().note_movement();
    }
    // Unless the request was freed, another thread may have deleted it by now.
    if (freed != nullptr) call_free();
  }

  void cancel(Request& /*request*/) override {
    if (cancel_ == nullptr) return;
    std::unique_lock lock(running_runtime()->loop());
    const bool is_complete = is_complete_;
    lock.unlock();
    const int code = cancel_(state_, is_complete ? 1 : 0);
    if (code != MPI_SUCCESS) throw callback_failure("cancel", code);
  }

  void report(Request& request, MPI_Status* status, bool is_last) override {
    MPI_Status queried{};
    store_status(&queried, kEmptyEnvelope);
    const int query_code = query_ != nullptr ? query_(state_, &queried) : MPI_SUCCESS;
    if (status != MPI_STATUS_IGNORE) {
      queried.MPI_ERROR = status->MPI_ERROR;
      *status = queried;
    }
    const int free_code = is_last && free_ != nullptr ? free_(state_) : MPI_SUCCESS;
    if (free_code != MPI_SUCCESS) {
      request.failure = std::make_unique<MpiError>(callback_failure("free", free_code));
    } else if (query_code != MPI_SUCCESS) {
      request.failure = std::make_unique<MpiError>(callback_failure("query", query_code));
    }
  }

  void dispose(std::unique_ptr<Request> request) override {
    {
      const std::lock_guard lock(running_runtime()->loop());
      if (!is_complete_) {
        freed_ = std::move(request);
        return;
      }
    }
    call_free();
  }

 private:
  void call_free() const {
    const int code = free_ != nullptr ? free_(state_) : MPI_SUCCESS;
    if (code != MPI_SUCCESS) throw callback_failure("free", code);
  }

  MPI_Grequest_query_function* query_;
  MPI_Grequest_free_function* free_;
  MPI_Grequest_cancel_function* cancel_;
  void* state_;
  // The engine's lock guards these.
  bool is_complete_ = false;
  std::unique_ptr<Request> freed_;  // its own request, if that was freed before it was complete
};

}  // namespace

void api::Grequest_start(MPI_Grequest_query_function* query_fn, MPI_Grequest_free_function* free_fn,
                         MPI_Grequest_cancel_function* cancel_fn, void* extra_state,
                         MPI_Request& request) {
  ringrun_runtime& runtime = *running_runtime();
  publish_request(*self_comm, request, [&](Request& started) {
    started.error_target = MPI_COMM_NULL;
    started.extension = std::make_unique<Generalized>(query_fn, free_fn, cancel_fn, extra_state);
    runtime.with_engine([&] {
      ringrun_request& native = runtime.requests().take(runtime);
      native.transfer = {};
      native.message = {.transfer = &native.transfer, .own_act = "MPI_Grequest_complete"};
      started.native = &native;
    });
  });
}

void api::Grequest_complete(MPI_Request request) {
  auto& target = object_of<Request>(request);
  auto* generalized = dynamic_cast<Generalized*>(target.extension.get());
  if (generalized == nullptr) fail(MPI_ERR_REQUEST, "the request is not a generalized one");
  generalized->complete(target);
}

}  // namespace ringrun::detail::mpi
