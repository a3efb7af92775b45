// Each collective is written once, and serves the blocking and the non-blocking call.
#pragma once

#include "bindings/mpi/requests/request.hpp"

namespace ringrun::detail::mpi {

struct CollectiveCall {
  Comm& comm;
  PackStaging& staging;
  ringrun_request** request;  // null for a blocking call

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
