// An operation that outlives the call that began it.
#pragma once

#include <cstring>
#include <functional>
#include <memory>

#include "bindings/mpi/core/comm.hpp"
#include "bindings/mpi/core/task.hpp"
#include "bindings/mpi/datatypes/staging.hpp"
#include "bindings/mpi/requests/detached.hpp"

namespace ringrun::detail::mpi {

inline constexpr ringrun_envelope kEmptyEnvelope{MPI_ANY_SOURCE, MPI_ANY_TAG, 0, 0};
inline constexpr ringrun_envelope kNullRankEnvelope{MPI_PROC_NULL, MPI_ANY_TAG, 0, 0};

// What we keep in the private part of an MPI_Status.
struct [[gnu::packed]] StatusDetails {
  MPI_Count bytes;
  int cancelled;
};
static_assert(sizeof(StatusDetails) <= sizeof(MPI_Status::MPI_internal));

// Leaves MPI_ERROR alone, as the standard demands.
inline void store_status(MPI_Status* status, const ringrun_envelope& envelope) {
  if (status == MPI_STATUS_IGNORE) return;
  status->MPI_SOURCE = envelope.source;
  status->MPI_TAG = envelope.tag;
  const StatusDetails details{static_cast<MPI_Count>(envelope.bytes), envelope.cancelled};
  std::memcpy(status->MPI_internal, &details, sizeof details);
}

struct Request : Object<Kind::request> {
  Ref<Comm> comm;
  ringrun_request* native = nullptr;  // null once the operation has ended
  PackStaging staging;
  bool active = true;  // begun, and its end not yet reported to the program
  bool receives = false;
  int first_source = 0;  // the rank of `comm->native` that a status calls 0
  ringrun_envelope envelope = kEmptyEnvelope;
  std::unique_ptr<MpiError> failure;
  std::function<void(Request&)> begin;  // only a persistent request has it
  std::unique_ptr<TaskRun> task;
  std::optional<ErrorTarget> error_target;  // a file or window; by default, `comm`

  explicit Request(Comm& owner) : comm(owner) {}

  // Makes the task this request's operation. The task may set `envelope`.
  void start(Task work);

  // These end the operation if they can, and keep its error for whoever reports it.
  void wait();
  bool test();

  // Requests are recycled, so that a steady exchange of messages allocates nothing.
  static void* operator new(std::size_t bytes);
  static void operator delete(void* memory);

 private:
  void end(ringrun_status status);
};

// Makes a request, has `prepare` fill it in, and gives it to the program.
template <typename Prepare>
[[gnu::always_inline]] inline void publish_request(Comm& comm, MPI_Request& handle,
                                                   Prepare prepare) {
  auto request = std::make_unique<Request>(comm);
  prepare(*request);
  handle = handle_of<MPI_Request>(*request.release());
}

}  // namespace ringrun::detail::mpi
