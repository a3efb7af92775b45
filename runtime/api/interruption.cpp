// Ending the waits of other threads, for PyTorch's timeouts and aborts.
#include "runtime/api/boundary.hpp"
#include "runtime/private_api.h"

using namespace ringrun::detail;

ringrun_status ringrun_private_await(ringrun_comm* comm, ringrun_request* request) {
  if (TracedCall::is_wanted()) return call_traced("wait", {}, ringrun_private_await, comm, request);
  return guarded([&] {
    Runtime& runtime = comm->runtime;
    runtime.with_engine([&] {
      wait_until(
          runtime.loop(), runtime.journal(),
          [&] { return request->is_done() || comm->has_ended_waits; },
          [&] { return describe_wait(*request, runtime.journal()); });
    });
  });
}

ringrun_status ringrun_private_end_waits(ringrun_comm* comm) {
  return guarded([&] {
    Runtime& runtime = comm->runtime;
    runtime.with_engine([&] {
      comm->has_ended_waits = true;
      for (ringrun_request& request : runtime.requests().all()) {
        if (request.is_in_use && request.comm == nullptr && !request.message.is_send &&
            request.transfer.context == comm->engine.group().context)
          runtime.messenger().matcher().cancel(request.transfer);
      }
      runtime.messenger().note_movement();
    });
  });
}

ringrun_status ringrun_private_abandon(ringrun_comm* comm) {
  return guarded([&] {
    comm->runtime.with_engine([&] {
      comm->runtime.journal().abandon(comm->engine.group().context);
      comm->engine.abandon();
    });
  });
}

void ringrun_private_time_out(ringrun_comm* comm, const char* message) {
  guarded([&] { comm->runtime.report_failure(Error(Fault::timeout, message)); });
}
