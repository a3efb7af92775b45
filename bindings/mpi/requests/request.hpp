// An operation that outlives the call that began it.
#pragma once

#include <functional>
#include <memory>

#include "bindings/mpi/core/comm.hpp"
#include "bindings/mpi/core/task.hpp"
#include "bindings/mpi/datatypes/staging.hpp"
#include "bindings/mpi/requests/buffer_packer.hpp"
#include "bindings/mpi/requests/detached.hpp"
#include "bindings/mpi/requests/status.hpp"

namespace ringrun::detail::mpi {

// What sets an unusual kind of request apart. Each function by default does as for any request.
class RequestExtension {
 public:
  virtual ~RequestExtension() = default;

  // Under the engine's lock: a further operation that must be done before the request ends.
  virtual ringrun_request* unfinished() const { return nullptr; }
  virtual void cancel(Request& request);
  // Fills in the status of a request that has ended, and may set its failure. With `is_last`, the
  // program is told for the last time.
  virtual void report(Request& request, MPI_Status* status, bool is_last);
  // The program has freed the request.
  virtual void dispose(std::unique_ptr<Request> request);
};

struct Request : Object<Kind::request> {
  // A message's buffer, while it is packed or unpacked.
  struct Packing {
    Packing(const Buffer& data, bool always)
        : buffer(data), type(*data.type), packer(data, always) {}
    Buffer buffer;
    Ref<Datatype> type;
    AnyPacker packer;
  };

  Ref<Comm> comm;
  ringrun_request* native = nullptr;  // null once the operation has ended
  PackStaging staging;
  bool active = true;  // begun, and its end not yet reported to the program
  bool is_point_to_point = false;
  ringrun_envelope envelope = kEmptyEnvelope;
  std::unique_ptr<MpiError> failure;
  std::function<void(Request&)> begin;  // only a persistent request has it
  std::unique_ptr<TaskRun> task;
  std::optional<ErrorTarget> error_target;  // a file or window; by default, `comm`
  std::unique_ptr<RequestExtension> extension;
  std::optional<Packing> packing;

  // Not defaulted, since value-initialization would clear all of `packing`.
  Request() noexcept {}  // NOLINT(modernize-use-equals-default)
  explicit Request(Comm& owner) : comm(owner) {}
  // A message that is still under way no longer touches its buffer, as when a task has thrown.
  ~Request() {
    if (native != nullptr) [[unlikely]] {
      abandon();
    }
  }

  // Makes the task this request's operation. The task may set `envelope`.
  void start(Task work);

  // These end the operation if they can, and keep its error for whoever reports it.
  void wait() {
    if (native != nullptr) drive(true);
  }
  bool test() { return native == nullptr || drive(false); }
  // After those: it receives from any source, and goes on once a lost member is acknowledged.
  bool is_pending() const { return native != nullptr; }
  MpiError pending_error() const;

  // Under the engine's lock: what the operation still waits for, or null if it can end or is
  // pending.
  ringrun_request* unfinished() const;

  // Cancels its message if it can. If not, a send still ends without waiting for its receive.
  void cancel();
  // Under the engine's lock, for a send that is not done and whose buffer no link is reading. It
  // goes on from a copy, as the request that is returned. This one has then ended.
  std::shared_ptr<Request> continue_from_copy();

  bool is_collective() const { return !is_point_to_point && !error_target; }
  // The error, on its way to this request's handler.
  MpiError for_own_handler(MpiError error) const;

  // Requests are recycled, so that a steady exchange of messages allocates nothing.
  static void* operator new(std::size_t bytes);
  static void operator delete(void* memory);

 private:
  bool drive(bool blocks);
  std::size_t collect();
  void end(std::size_t delivered_bytes);
  void abandon() noexcept;
};

// Makes a request, has `prepare` fill it in, and gives it to the program.
template <typename Prepare>
[[gnu::always_inline]] inline void publish_request(Comm& comm, MPI_Request& handle,
                                                   Prepare prepare) {
  auto request = std::make_unique<Request>(comm);
  prepare(*request);
  handle = handle_of<MPI_Request>(*request.release());
}

// Runs `body` on the request behind a handle. Its errors go to that request's handler.
template <typename Body>
void with_request(MPI_Request handle, Body body) {
  auto& request = object_of<Request>(handle);
  try {
    body(request);
  } catch (const std::exception& error) {
    throw request.for_own_handler(as_mpi_error(error));
  }
}

}  // namespace ringrun::detail::mpi
