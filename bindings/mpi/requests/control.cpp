// Starting, cancelling and freeing requests.
#include <span>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/requests/api.hpp"
#include "bindings/mpi/requests/request.hpp"

namespace ringrun::detail::mpi {
namespace {

void start_request(Request& request) {
  if (!request.begin || request.active) {
    fail(MPI_ERR_REQUEST, "only a persistent request that is not active can be started");
  }
  request.envelope = kEmptyEnvelope;
  request.failure.reset();
  request.staging = {};
  request.begin(request);
  request.active = true;
}

void refuse_active_collective(const Request& request) {
  if (request.is_collective() && request.active) {
    fail(MPI_ERR_REQUEST,
         "a collective cannot be cancelled or freed while it is active; complete "
         "it with MPI_Wait or MPI_Test");
  }
}

}  // namespace

void api::Start(MPI_Request& request) { Startall(1, &request); }

void api::Startall(int count, MPI_Request* requests) {
  running_runtime();
  for (MPI_Request handle : std::span(requests, checked_count(count)))
    with_request(handle, start_request);
}

void api::Cancel(MPI_Request& request) {
  running_runtime();
  with_request(request, [](Request& target) {
    refuse_active_collective(target);
    target.extension != nullptr ? target.extension->cancel(target) : target.cancel();
  });
}

void api::Request_free(MPI_Request& request) {
  running_runtime();
  refuse_in_operator();
  // MPI_Request_get_status leaves a request active, though its operation may have ended.
  with_request(request, [](const Request& target) {
    if (target.native != nullptr) refuse_active_collective(target);
  });
  std::unique_ptr<Request> freed(&object_of<Request>(std::exchange(request, MPI_REQUEST_NULL)));
  RequestExtension* extension = freed->extension.get();
  extension != nullptr ? extension->dispose(std::move(freed)) : detach(std::move(freed));
}

}  // namespace ringrun::detail::mpi
