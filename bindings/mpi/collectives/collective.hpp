// Each collective is written once, and serves the blocking and the non-blocking call.
#pragma once

#include "bindings/mpi/requests/request.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi {

struct CollectiveCall {
  Comm& comm;
  PackStaging& staging;
  ringrun_request** request;  // null for a blocking call

  // The communicator for a call of the C API that follows at once. Ranks whose types differ, with
  // no effect on the result, get a warning.
  ringrun_comm* with_type(MpiType type) const {
    comm.native->mpi_type = type;
    return comm.native;
  }
  // Data that is only moved may have any type that is made of the same numbers.
  ringrun_comm* with_type_of(const Buffer& buffer) const {
    const NativeElement& element = buffer.type->native;
    return with_type(buffer.bytes > 0 && element.operators != 0 ? element.mpi_type : MpiType{});
  }

  bool is_root(int root) const {
    return checked_rank(comm, root, "the root", MPI_ERR_ROOT) == comm.rank;
  }
};

template <typename Begin>
[[gnu::always_inline]] inline void run_collective(MPI_Comm comm, const CallForm& form,
                                                  Begin begin) {
  if (form.request != nullptr) {
    return publish_request(comm_of(comm), *form.request, [&](Request& request) {
      begin(CollectiveCall{*request.comm, request.staging, &request.native});
    });
  }
  PackStaging staging;
  begin(CollectiveCall{comm_of(comm), staging, nullptr});
  staging.deliver();
  deliver_detached();
}

}  // namespace ringrun::detail::mpi
