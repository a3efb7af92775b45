// Each collective is written once, and serves the blocking and the non-blocking call.
#pragma once

#include "bindings/mpi/request.hpp"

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
[[gnu::always_inline]] inline void run_collective(MPI_Comm comm, Begin begin) {
  PackStaging staging;
  begin(CollectiveCall{comm_of(comm), staging, nullptr});
  staging.deliver();
  deliver_detached();
}

template <typename Begin>
void begin_collective(MPI_Comm comm, MPI_Request* handle, Begin begin) {
  publish_request(comm_of(comm), handle, [&](Request& request) {
    begin(CollectiveCall{*request.comm, request.staging, &request.native});
  });
}

}  // namespace ringrun::detail::mpi

// Defines the four forms of a collective. The last argument is an expression that uses `call`.
#define RINGRUN_MPI_COLLECTIVE(blocking, immediate, parameters, ...)                          \
  RINGRUN_MPI_COUNTED(blocking, (RINGRUN_MPI_LIST parameters, MPI_Comm comm), comm,           \
                      run_collective(comm, [&](const CollectiveCall& call) { __VA_ARGS__; })) \
  RINGRUN_MPI_COUNTED(                                                                        \
      immediate, (RINGRUN_MPI_LIST parameters, MPI_Comm comm, MPI_Request * request), comm,   \
      begin_collective(comm, request, [&](const CollectiveCall& call) { __VA_ARGS__; }))
