// Waiting for requests, testing them and cancelling them.
#include <algorithm>
#include <optional>
#include <span>

#include "runtime/api/boundary.hpp"

using namespace ringrun::detail;

namespace {

ringrun_request& live_request(ringrun_request* request, std::string_view call) {
  if (!required(request, call, "request").is_in_use)
    refuse_argument(call, "the request is complete already", "complete each once");
  return *request;
}

// Frees the request if it is done after `drive`.
template <bool IsTest, typename Drive>
void complete(ringrun_request& request, int& completed, ringrun_envelope* envelope, Drive drive) {
  ringrun_runtime& runtime = *request.runtime;
  std::optional<TaggedRequest> truncated;
  const auto work = [&] {
    if (!request.is_done()) drive(runtime);
    completed = request.is_done() ? 1 : 0;
    if constexpr (IsTest) {
      note_test(runtime, completed != 0,
                [&request] { return describe_wait(request, request.runtime->journal()); });
    }
    if (completed == 0) return;
    if (request.comm == nullptr) {
      store_envelope(request.message, envelope);
      if (request.transfer.is_truncated()) truncated = request.transfer;
    } else if (envelope != nullptr) {
      *envelope = {RINGRUN_ANY_SOURCE, RINGRUN_ANY_TAG, 0, 0};
    }
    const Interruption interruption = request.interruption();
    runtime.requests().give_back(request);
    interruption.throw_if_any();
  };
  try {
    runtime.with_engine(work);
  } catch (const Interrupted&) {
    throw;
  } catch (const Error&) {
    // A failed job completes the request too; it is freed with the runtime.
    completed = runtime.is_in_operator() ? 0 : 1;
    throw;
  }
  // Outside the engine, where an error would end the job.
  if (truncated) throw_truncated(*truncated);
}

}  // namespace

ringrun_status ringrun_wait(ringrun_request* request, ringrun_envelope* envelope) {
  if (TracedCall::is_wanted()) return call_traced("wait", {}, ringrun_wait, request, envelope);
  return guarded([&] {
    int completed = 0;
    complete<false>(
        live_request(request, "wait"), completed, envelope, [request](Runtime& runtime) {
          wait_until(
              runtime.loop(), runtime.journal(), [request] { return request->is_done(); },
              [&] { return describe_wait(*request, runtime.journal()); });
        });
  });
}

ringrun_status ringrun_test(ringrun_request* request, int* completed, ringrun_envelope* envelope) {
  if (TracedCall::is_wanted())
    return call_traced<CallKind::poll>("test", {}, ringrun_test, request, completed, envelope);
  return guarded([&] {
    complete<true>(live_request(request, "test"),
                   required(completed, "test", "place for the answer"), envelope,
                   [](Runtime& runtime) { runtime.loop().step(); });
  });
}

ringrun_status ringrun_find_ready(ringrun_request* const* requests, size_t count, int block,
                                  size_t* index) {
  if (TracedCall::is_wanted())
    return call_traced<CallKind::poll>("find_ready", {}, ringrun_find_ready, requests, count, block,
                                       index);
  return guarded([&] {
    check_buffer(requests, count, "find_ready", "array of requests");
    required(index, "find_ready", "place for the index") = count;
    const std::span all(requests, count);
    const auto first = std::ranges::find_if(
        all, [](const ringrun_request* request) { return request != nullptr; });
    if (first == all.end()) return;
    Runtime& runtime = *(*first)->runtime;
    const auto is_one_ready = [&] {
      const auto is_ready = [](const ringrun_request* request) {
        return request != nullptr && request->is_done();
      };
      *index = std::ranges::find_if(all, is_ready) - all.begin();
      return *index < count;
    };
    runtime.with_engine([&] {
      const auto describe = [&] { return describe_any(all, runtime.journal()); };
      if (block != 0) return wait_until(runtime.loop(), runtime.journal(), is_one_ready, describe);
      if (!is_one_ready()) {
        runtime.loop().step();
        is_one_ready();
      }
      note_test(runtime, *index < count, describe, count);
    });
  });
}

ringrun_status ringrun_cancel(ringrun_request* request) {
  return guarded([&] {
    Runtime& runtime = *live_request(request, "cancel").runtime;
    runtime.with_engine([&] {
      if (request->comm != nullptr || request->message.is_send) return;
      runtime.messenger().matcher().cancel(request->transfer);
      runtime.messenger().note_movement();
    });
  });
}
