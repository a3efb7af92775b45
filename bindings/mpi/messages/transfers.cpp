#include "bindings/mpi/messages/transfers.hpp"

#include "bindings/mpi/messages/point_to_point.hpp"

namespace ringrun::detail::mpi {

[[gnu::flatten]] void begin_send(Request& request, const PointToPoint& send, SendMode mode) {
  request.is_point_to_point = true;
  if (send.peer == MPI_PROC_NULL) return;
  const Comm& comm = *request.comm;
  MessagePacker* packer = packer_for(request, send.buffer);
  ringrun_runtime& runtime = comm.native->runtime;
  runtime.with_engine([&] {
    request.native = &request_message(runtime, true, world_rank_of(comm, send.peer),
                                      [&] { return describe_send(comm, send, packer, mode); });
  });
}

[[gnu::flatten]] void begin_receive(Request& request, const PointToPoint& receive) {
  request.is_point_to_point = true;
  if (receive.peer == MPI_PROC_NULL) {
    request.envelope = kNullRankEnvelope;
    return;
  }
  const Comm& comm = *request.comm;
  MessagePacker* packer = packer_for(request, receive.buffer);
  ringrun_runtime& runtime = comm.native->runtime;
  runtime.with_engine([&] {
    request.native = &request_message(runtime, false, world_rank_of(comm, receive.peer), [&] {
      return describe_receive(comm, receive, packer, true);
    });
  });
}

std::shared_ptr<Request> begin_copied_send(Request& request, const PointToPoint& send) {
  request.is_point_to_point = true;
  if (send.peer == MPI_PROC_NULL) return nullptr;
  const Comm& comm = *request.comm;
  // With a packer, no link reads the buffer itself before a grant, and none can come in this call.
  MessagePacker* packer = request.packing.emplace(send.buffer, true).packer.get();
  std::shared_ptr<Request> successor;
  ringrun_runtime& runtime = comm.native->runtime;
  runtime.with_engine([&] {
    request.native = &request_message(runtime, true, world_rank_of(comm, send.peer), [&] {
      return describe_send(comm, send, packer, SendMode::standard);
    });
    request.native->transfer.throw_if_interrupted();
    if (!request.native->is_done()) successor = request.continue_from_copy();
  });
  return successor;
}

void begin_send(Request& request, const Buffer& buffer, int peer, int tag, Traffic traffic) {
  begin_send(request, {buffer, peer, tag, traffic}, SendMode::standard);
}

void begin_receive(Request& request, const Buffer& buffer, int peer, int tag, Traffic traffic) {
  begin_receive(request, {buffer, peer, wanted_tag(tag), traffic});
}

bool RequestEnd::is_ready() { return request_.unfinished() == nullptr; }

Wait RequestEnd::describe() const {
  return describe_wait(*request_.native, request_.native->runtime->journal());
}

void RequestEnd::await_resume() const {
  request_.wait();
  if (const std::unique_ptr<MpiError> failure = std::move(request_.failure))
    throw MpiError(*failure);
}

}  // namespace ringrun::detail::mpi
