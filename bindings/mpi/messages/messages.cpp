// Point-to-point messages.
#include <mutex>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/messages/api.hpp"
#include "bindings/mpi/requests/request.hpp"

namespace ringrun::detail::mpi {
namespace {

// A ready send is treated as a standard one, since a posted receive gives it no advantage.
enum class SendMode { standard, synchronous, buffered };

// A checked send or receive. The peer and the tag are the C API's, except for MPI_PROC_NULL.
struct PointToPoint {
  Buffer buffer;
  int peer;
  int tag;
};

int wanted_tag(int tag) { return tag == MPI_ANY_TAG ? RINGRUN_ANY_TAG : checked_tag(tag); }

int wanted_source(const Comm& comm, int source) {
  static_assert(int{MPI_ANY_SOURCE} == int{RINGRUN_ANY_SOURCE});
  if (source == MPI_ANY_SOURCE || source == MPI_PROC_NULL) return source;
  return native_peer(comm, source, "the source");
}

// Programs pass NULL for the buffer at the edge of a grid, where nothing moves.
inline Buffer buffer_for(int peer, const void* data, MPI_Count count, MPI_Datatype type) {
  return buffer_of(data, peer == MPI_PROC_NULL && count > 0 ? 0 : count, type);
}

inline PointToPoint outgoing(const Comm& comm, const void* data, MPI_Count count, MPI_Datatype type,
                             int destination, int tag) {
  if (destination != MPI_PROC_NULL) destination = native_peer(comm, destination, "the destination");
  return {buffer_for(destination, data, count, type), destination, checked_tag(tag)};
}

inline PointToPoint incoming(const Comm& comm, void* data, MPI_Count count, MPI_Datatype type,
                             int source, int tag) {
  return {buffer_for(source, data, count, type), wanted_source(comm, source), wanted_tag(tag)};
}

// Buffered sends copy to the heap, so the attached memory only has to be given back.
struct AttachedBuffer {
  void* memory = nullptr;
  MPI_Count bytes = 0;
};
std::mutex attached_buffer_mutex;
AttachedBuffer attached_buffer;

void attach_buffer(void* memory, MPI_Count bytes) {
  const std::lock_guard lock(attached_buffer_mutex);
  if (attached_buffer.memory != nullptr) fail(MPI_ERR_BUFFER, "a buffer is attached already");
  checked_count(bytes, "the size");
  attached_buffer = {memory, bytes};
}

AttachedBuffer detach_buffer() {
  refuse_in_operator();
  finish_buffered_sends();
  const std::lock_guard lock(attached_buffer_mutex);
  return std::exchange(attached_buffer, {});
}

void send_buffered(Comm& comm, const PointToPoint& send) {
  auto request = std::make_unique<Request>(comm);
  check(ringrun_send(comm.native, request->staging.packed_copy(send.buffer), send.buffer.bytes,
                     send.peer, send.tag, &request->native));
  detach_buffered(std::move(request));
}

inline void begin_send(Comm& comm, const PointToPoint& send, SendMode mode, PackStaging& staging,
                       ringrun_request** request) {
  if (send.peer == MPI_PROC_NULL) return;
  if (mode == SendMode::buffered) return send_buffered(comm, send);
  const auto call = mode == SendMode::standard ? ringrun_send : ringrun_send_synchronous;
  check(call(comm.native, staging.input(send.buffer), send.buffer.bytes, send.peer, send.tag,
             request));
}

void begin_receive(Request& request, const PointToPoint& receive) {
  request.receives = true;
  request.first_source = request.comm->first_peer;
  if (receive.peer == MPI_PROC_NULL) {
    request.envelope = kNullRankEnvelope;
    return;
  }
  check(ringrun_recv(request.comm->native, request.staging.output(receive.buffer),
                     receive.buffer.bytes, receive.peer, receive.tag, nullptr, &request.native));
}

inline void send_blocking(Comm& comm, const PointToPoint& send, SendMode mode) {
  PackStaging staging;
  begin_send(comm, send, mode, staging, nullptr);
  deliver_detached();
}

[[gnu::always_inline]] inline void send_nonblocking(Comm& comm, const PointToPoint& send,
                                                    SendMode mode, MPI_Request& handle) {
  publish_request(comm, handle, [&](Request& request) {
    begin_send(comm, send, mode, request.staging, &request.native);
  });
}

void receive_blocking(Comm& comm, const PointToPoint& receive, MPI_Status* status) {
  if (receive.peer == MPI_PROC_NULL) return store_status(status, kNullRankEnvelope);
  PackStaging staging;
  ringrun_envelope envelope = kEmptyEnvelope;
  const ringrun_status result =
      ringrun_recv(comm.native, staging.output(receive.buffer), receive.buffer.bytes, receive.peer,
                   receive.tag, &envelope, nullptr);
  if (result == RINGRUN_OK || result == RINGRUN_ERROR_TRUNCATED) staging.deliver(envelope.bytes);
  if (envelope.source >= 0) envelope.source -= comm.first_peer;
  store_status(status, envelope);
  check(result);
  deliver_detached();
}

void receive_nonblocking(Comm& comm, const PointToPoint& receive, MPI_Request& handle) {
  publish_request(comm, handle, [&](Request& request) { begin_receive(request, receive); });
}

void prepare_send(Comm& comm, const PointToPoint& send, SendMode mode, MPI_Request& handle) {
  publish_request(comm, handle, [&](Request& prepared) {
    prepared.active = false;
    prepared.begin = [send, mode, type = Ref(*send.buffer.type)](Request& request) {
      begin_send(*request.comm, send, mode, request.staging, &request.native);
    };
  });
}

void prepare_receive(Comm& comm, const PointToPoint& receive, MPI_Request& handle) {
  publish_request(comm, handle, [&](Request& prepared) {
    prepared.active = false;
    prepared.begin = [receive, type = Ref(*receive.buffer.type)](Request& request) {
      begin_receive(request, receive);
    };
  });
}

void exchange(Comm& comm, const PointToPoint& send, const PointToPoint& receive, bool replaces,
              MPI_Status* status) {
  PackStaging staging;
  const std::byte* data = replaces ? staging.packed_copy(send.buffer) : staging.input(send.buffer);
  Request request(comm);
  begin_receive(request, receive);
  std::optional<MpiError> send_failure;
  if (send.peer != MPI_PROC_NULL) {
    const ringrun_status sent =
        ringrun_send(comm.native, data, send.buffer.bytes, send.peer, send.tag, nullptr);
    if (sent != RINGRUN_OK) send_failure = native_failure(sent);
  }
  if (send_failure && request.native != nullptr) ringrun_cancel(request.native);
  request.wait();
  store_status(status, request.envelope);
  if (send_failure) throw MpiError(*send_failure);
  if (request.failure != nullptr) throw MpiError(*request.failure);
  deliver_detached();
}

// With no `found`, waits for a message.
void probe(const Comm& comm, int source, int tag, int* found, MPI_Status* status) {
  ringrun_envelope envelope = kNullRankEnvelope;
  if (found != nullptr) *found = 1;
  if (source != MPI_PROC_NULL) {
    check(
        ringrun_probe(comm.native, wanted_source(comm, source), wanted_tag(tag), found, &envelope));
  }
  if (envelope.source >= 0) envelope.source -= comm.first_peer;
  if (found == nullptr || *found != 0) store_status(status, envelope);
  deliver_detached();
}

}  // namespace

void api::Send(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm) {
  send_blocking(comm_of(comm), outgoing(comm_of(comm), buf, count, datatype, dest, tag),
                SendMode::standard);
}

void api::Isend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                MPI_Comm comm, MPI_Request& request) {
  send_nonblocking(comm_of(comm), outgoing(comm_of(comm), buf, count, datatype, dest, tag),
                   SendMode::standard, request);
}

void api::Send_init(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                    MPI_Comm comm, MPI_Request& request) {
  prepare_send(comm_of(comm), outgoing(comm_of(comm), buf, count, datatype, dest, tag),
               SendMode::standard, request);
}

void api::Rsend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                MPI_Comm comm) {
  send_blocking(comm_of(comm), outgoing(comm_of(comm), buf, count, datatype, dest, tag),
                SendMode::standard);
}

void api::Irsend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                 MPI_Comm comm, MPI_Request& request) {
  send_nonblocking(comm_of(comm), outgoing(comm_of(comm), buf, count, datatype, dest, tag),
                   SendMode::standard, request);
}

void api::Rsend_init(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request& request) {
  prepare_send(comm_of(comm), outgoing(comm_of(comm), buf, count, datatype, dest, tag),
               SendMode::standard, request);
}

void api::Ssend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                MPI_Comm comm) {
  send_blocking(comm_of(comm), outgoing(comm_of(comm), buf, count, datatype, dest, tag),
                SendMode::synchronous);
}

void api::Issend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                 MPI_Comm comm, MPI_Request& request) {
  send_nonblocking(comm_of(comm), outgoing(comm_of(comm), buf, count, datatype, dest, tag),
                   SendMode::synchronous, request);
}

void api::Ssend_init(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request& request) {
  prepare_send(comm_of(comm), outgoing(comm_of(comm), buf, count, datatype, dest, tag),
               SendMode::synchronous, request);
}

void api::Bsend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                MPI_Comm comm) {
  send_blocking(comm_of(comm), outgoing(comm_of(comm), buf, count, datatype, dest, tag),
                SendMode::buffered);
}

void api::Ibsend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                 MPI_Comm comm, MPI_Request& request) {
  send_nonblocking(comm_of(comm), outgoing(comm_of(comm), buf, count, datatype, dest, tag),
                   SendMode::buffered, request);
}

void api::Bsend_init(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request& request) {
  prepare_send(comm_of(comm), outgoing(comm_of(comm), buf, count, datatype, dest, tag),
               SendMode::buffered, request);
}

void api::Recv(void* buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
               MPI_Comm comm, MPI_Status* status) {
  receive_blocking(comm_of(comm), incoming(comm_of(comm), buf, count, datatype, source, tag),
                   status);
}

void api::Irecv(void* buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                MPI_Comm comm, MPI_Request& request) {
  receive_nonblocking(comm_of(comm), incoming(comm_of(comm), buf, count, datatype, source, tag),
                      request);
}

void api::Recv_init(void* buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                    MPI_Comm comm, MPI_Request& request) {
  prepare_receive(comm_of(comm), incoming(comm_of(comm), buf, count, datatype, source, tag),
                  request);
}

void api::Sendrecv(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest,
                   int sendtag, void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                   int source, int recvtag, MPI_Comm comm, MPI_Status* status) {
  Comm& owner = comm_of(comm);
  exchange(owner, outgoing(owner, sendbuf, sendcount, sendtype, dest, sendtag),
           incoming(owner, recvbuf, recvcount, recvtype, source, recvtag), false, status);
}

void api::Sendrecv_replace(void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int sendtag,
                           int source, int recvtag, MPI_Comm comm, MPI_Status* status) {
  Comm& owner = comm_of(comm);
  exchange(owner, outgoing(owner, buf, count, datatype, dest, sendtag),
           incoming(owner, buf, count, datatype, source, recvtag), true, status);
}

void api::Probe(int source, int tag, MPI_Comm comm, MPI_Status* status) {
  probe(comm_of(comm), source, tag, nullptr, status);
}

void api::Iprobe(int source, int tag, MPI_Comm comm, int& flag, MPI_Status* status) {
  probe(comm_of(comm), source, tag, &flag, status);
}

void api::Buffer_attach(void* buffer, MPI_Count size) { attach_buffer(buffer, size); }

void api::Buffer_detach(void*& address, MPI_Count& size) {
  const AttachedBuffer attached = detach_buffer();
  address = attached.memory;
  size = attached.bytes;
}

}  // namespace ringrun::detail::mpi
