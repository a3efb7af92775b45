// Buffered sends, and the buffers of the process, of communicators and of sessions.
#include <mutex>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/messages/api.hpp"
#include "bindings/mpi/messages/point_to_point.hpp"

namespace ringrun::detail::mpi {

// A message that cannot go at once is copied to the heap, so the attached memory only has to be
// given back.
class SendBuffer {
 public:
  void* memory = nullptr;
  MPI_Count bytes = 0;
  Backlog sends;
};

namespace {

// Null while no buffer is attached. The engine's lock guards it.
using BufferSlot = std::shared_ptr<SendBuffer>;

// Never destroyed, since a program's static destructors may still call MPI.
BufferSlot& process_buffer = *new BufferSlot;

BufferSlot& buffer_slot_of(MPI_Session session) {
  return object_of<MpiSession>(session).send_buffer;
}

std::shared_ptr<SendBuffer> attached_to(const BufferSlot& slot) {
  const std::lock_guard lock(running_runtime()->loop());
  return slot;
}

std::shared_ptr<SendBuffer> buffer_serving(const Comm& comm) {
  const std::lock_guard lock(running_runtime()->loop());
  if (comm.send_buffer != nullptr) return comm.send_buffer;
  if (comm.session && comm.session->send_buffer != nullptr) return comm.session->send_buffer;
  return process_buffer;
}

Task flush_task(std::shared_ptr<SendBuffer> buffer) {
  if (buffer != nullptr) co_await buffer->sends.flush();
}

void attach_buffer(BufferSlot& slot, void* memory, MPI_Count bytes) {
  if (memory == MPI_BUFFER_AUTOMATIC) bytes = 0;
  checked_address(memory, checked_count(bytes, "the size"));
  const std::lock_guard lock(running_runtime()->loop());
  if (slot != nullptr) fail(MPI_ERR_BUFFER, "a buffer is attached already; detach it first");
  slot = std::make_shared<SendBuffer>();
  slot->memory = memory;
  slot->bytes = bytes;
}

void flush_buffer(const BufferSlot& slot) { run_task(flush_task(attached_to(slot))); }

void begin_flush(const BufferSlot& slot, Comm& comm, ErrorTarget target, MPI_Request& handle) {
  publish_request(comm, handle, [&](Request& request) {
    request.error_target = target;
    request.start(flush_task(attached_to(slot)));
  });
}

void detach_buffer(BufferSlot& slot, void*& memory, MPI_Count& bytes) {
  flush_buffer(slot);
  const std::lock_guard lock(running_runtime()->loop());
  const std::shared_ptr<SendBuffer> buffer = std::move(slot);
  memory = buffer != nullptr ? buffer->memory : nullptr;
  bytes = buffer != nullptr ? buffer->bytes : 0;
}

// The request of a buffered send has ended, but its message can still be cancelled.
class BufferedMessage final : public RequestExtension {
 public:
  explicit BufferedMessage(std::shared_ptr<Request> send) : send_(std::move(send)) {}

  void cancel(Request& request) override {
    send_->cancel();
    const std::lock_guard lock(running_runtime()->loop());
    if (send_->native->transfer.cancelled) request.envelope = kCancelledEnvelope;
  }

 private:
  std::shared_ptr<Request> send_;
};

}  // namespace

[[gnu::noinline]] void begin_buffered_send(Request& request, const PointToPoint& send) {
  request.extension.reset();
  const std::shared_ptr<Request> copied = begin_copied_send(request, send);
  if (copied == nullptr) return;
  request.extension = std::make_unique<BufferedMessage>(copied);
  // A program may do nothing but send for a long time, and the earlier messages should leave.
  Runtime& runtime = request.comm->native->runtime;
  runtime.with_engine([&] { runtime.loop().step(); });
  if (const auto buffer = buffer_serving(*request.comm)) buffer->sends.add(copied);
  detach_send(copied);
}

void api::Buffer_attach(void* buffer, MPI_Count size) {
  attach_buffer(process_buffer, buffer, size);
}
void api::Buffer_detach(void*& address, MPI_Count& size) {
  detach_buffer(process_buffer, address, size);
}
void api::Buffer_flush() { flush_buffer(process_buffer); }
void api::Buffer_iflush(MPI_Request& request) {
  begin_flush(process_buffer, *self_comm, MPI_COMM_NULL, request);
}

void api::Comm_attach_buffer(MPI_Comm comm, void* buffer, MPI_Count size) {
  attach_buffer(comm_of(comm).send_buffer, buffer, size);
}
void api::Comm_detach_buffer(MPI_Comm comm, void*& address, MPI_Count& size) {
  detach_buffer(comm_of(comm).send_buffer, address, size);
}
void api::Comm_flush_buffer(MPI_Comm comm) { flush_buffer(comm_of(comm).send_buffer); }
void api::Comm_iflush_buffer(MPI_Comm comm, MPI_Request& request) {
  begin_flush(comm_of(comm).send_buffer, comm_of(comm), comm, request);
}

void api::Session_attach_buffer(MPI_Session session, void* buffer, MPI_Count size) {
  attach_buffer(buffer_slot_of(session), buffer, size);
}
void api::Session_detach_buffer(MPI_Session session, void*& address, MPI_Count& size) {
  detach_buffer(buffer_slot_of(session), address, size);
}
void api::Session_flush_buffer(MPI_Session session) { flush_buffer(buffer_slot_of(session)); }
void api::Session_iflush_buffer(MPI_Session session, MPI_Request& request) {
  begin_flush(buffer_slot_of(session), *self_comm, session, request);
}

}  // namespace ringrun::detail::mpi
