// Messages that the library itself sends, as for collectives, files and windows. All of this works
// inside a Task.
#pragma once

#include "bindings/mpi/requests/request.hpp"
#include "transport/messaging/tagged_request.hpp"

namespace ringrun::detail::mpi {

// A communicator's `collective` messages never match the program's, and give no warnings.
using Traffic = MessageSpace;

// `request` is a plain `Request request(comm)` that stays in place, and may be used again once it
// has ended. `peer` is a rank of `comm.native`, MPI_PROC_NULL, or for a receive MPI_ANY_SOURCE.
// They retain the datatype, and pack piece by piece. The source in `request.envelope` is a rank of
// `comm.native` too, except that the program's traffic on an intercommunicator gives the rank in
// the remote group.
void begin_send(Request& request, const Buffer& buffer, int peer, int tag, Traffic traffic);
void begin_receive(Request& request, const Buffer& buffer, int peer, int tag, Traffic traffic);

// Awaiting it ends a request, and throws the request's failure.
class RequestEnd final : public Awaited {
 public:
  explicit RequestEnd(Request& request) : request_(request) {}

  bool is_ready() override;
  Wait describe() const override;
  void await_resume() const;

 private:
  Request& request_;
};

inline RequestEnd end_of(Request& request) { return RequestEnd(request); }

}  // namespace ringrun::detail::mpi
