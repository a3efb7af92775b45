// Sending, in each mode and form.
#include "bindings/mpi/messages/api.hpp"
#include "bindings/mpi/messages/point_to_point.hpp"

namespace ringrun::detail::mpi {
namespace {

void begin_in_mode(Request& request, const PointToPoint& send, SendMode mode) {
  mode == SendMode::buffered ? begin_buffered_send(request, send) : begin_send(request, send, mode);
}

[[gnu::flatten]] void send_blocking(const void* data, MPI_Count count, MPI_Datatype type,
                                    int destination, int tag, MPI_Comm handle, SendMode mode) {
  const Comm& comm = comm_of(handle);
  const PointToPoint send = outgoing(comm, data, count, type, destination, tag);
  if (send.peer == MPI_PROC_NULL) return;
  const AnyPacker packer(send.buffer);
  TaggedRequest transfer = describe_send(comm, send, packer.get(), mode);
  const int peer = world_rank_of(comm, send.peer);
  Runtime& runtime = comm.native->runtime;
  runtime.with_engine([&] { pass_message(runtime, transfer, true, peer); });
}

[[gnu::flatten]] void send_nonblocking(const void* data, MPI_Count count, MPI_Datatype type,
                                       int destination, int tag, MPI_Comm handle, SendMode mode,
                                       MPI_Request& result) {
  Comm& comm = comm_of(handle);
  const PointToPoint send = outgoing(comm, data, count, type, destination, tag);
  publish_request(comm, result, [&](Request& request) { begin_in_mode(request, send, mode); });
}

void prepare_send(const void* data, MPI_Count count, MPI_Datatype type, int destination, int tag,
                  MPI_Comm handle, SendMode mode, MPI_Request& result) {
  Comm& comm = comm_of(handle);
  const PointToPoint send = outgoing(comm, data, count, type, destination, tag);
  publish_persistent_message(comm, send.buffer, result, [send, mode](Request& request) {
    begin_in_mode(request, send, mode);
  });
}

}  // namespace

void api::Send(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
               MPI_Comm comm) {
  send_blocking(buf, count, datatype, dest, tag, comm, SendMode::standard);
}

void api::Isend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                MPI_Comm comm, MPI_Request& request) {
  send_nonblocking(buf, count, datatype, dest, tag, comm, SendMode::standard, request);
}

void api::Send_init(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                    MPI_Comm comm, MPI_Request& request) {
  prepare_send(buf, count, datatype, dest, tag, comm, SendMode::standard, request);
}

void api::Rsend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                MPI_Comm comm) {
  send_blocking(buf, count, datatype, dest, tag, comm, SendMode::ready);
}

void api::Irsend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                 MPI_Comm comm, MPI_Request& request) {
  send_nonblocking(buf, count, datatype, dest, tag, comm, SendMode::ready, request);
}

void api::Rsend_init(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request& request) {
  prepare_send(buf, count, datatype, dest, tag, comm, SendMode::ready, request);
}

void api::Ssend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                MPI_Comm comm) {
  send_blocking(buf, count, datatype, dest, tag, comm, SendMode::synchronous);
}

void api::Issend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                 MPI_Comm comm, MPI_Request& request) {
  send_nonblocking(buf, count, datatype, dest, tag, comm, SendMode::synchronous, request);
}

void api::Ssend_init(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request& request) {
  prepare_send(buf, count, datatype, dest, tag, comm, SendMode::synchronous, request);
}

void api::Bsend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                MPI_Comm comm) {
  Request request(comm_of(comm));
  begin_buffered_send(request, outgoing(*request.comm, buf, count, datatype, dest, tag));
}

void api::Ibsend(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                 MPI_Comm comm, MPI_Request& request) {
  send_nonblocking(buf, count, datatype, dest, tag, comm, SendMode::buffered, request);
}

void api::Bsend_init(const void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request& request) {
  prepare_send(buf, count, datatype, dest, tag, comm, SendMode::buffered, request);
}

}  // namespace ringrun::detail::mpi
