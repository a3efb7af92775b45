// Receiving and probing.
#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/messages/api.hpp"
#include "bindings/mpi/messages/point_to_point.hpp"

namespace ringrun::detail::mpi {
namespace {

// What a matched probe has taken out of matching.
struct MatchedMessage : Object<Kind::message> {
  explicit MatchedMessage(Comm& owner) : comm(owner) {}

  Ref<Comm> comm;
  UnexpectedMessage* message = nullptr;
};

// Returns whether there is a message. Given `matched`, it takes the message.
bool probe(Comm& comm, int source, int tag, bool blocks, MPI_Message* matched, MPI_Status* status) {
  const PointToPoint pattern{raw_bytes(nullptr, 0), wanted_source(comm, source), wanted_tag(tag)};
  if (source == MPI_PROC_NULL) {
    if (matched != nullptr) *matched = MPI_MESSAGE_NO_PROC;
    store_status(status, kNullRankEnvelope);
    return true;
  }
  UnexpectedMessage* message = nullptr;
  Runtime& runtime = comm.native->runtime;
  runtime.with_engine([&] {
    message = probe_message(runtime, describe_receive(comm, pattern, nullptr),
                            world_rank_of(comm, pattern.peer), blocks);
    if (message == nullptr) return;
    const FrameHeader& header = message->header;
    store_status(status, {source_of(header), header.tag, header.length_bytes, 0});
    if (matched != nullptr) runtime.messenger().matcher().extract(*message);
  });
  if (matched == nullptr) return message != nullptr;
  *matched = MPI_MESSAGE_NULL;
  if (message == nullptr) return false;
  const auto taken = Ref<MatchedMessage>::create(comm);
  taken->message = message;
  taken.publish(*matched);
  return true;
}

Comm& comm_of_message(MPI_Message handle) {
  running_runtime();
  return handle == MPI_MESSAGE_NO_PROC ? *self_comm : *object_of<MatchedMessage>(handle).comm;
}

void begin_matched_receive(Request& request, void* data, MPI_Count count, MPI_Datatype type,
                           MPI_Message& handle) {
  request.is_point_to_point = true;
  if (handle == MPI_MESSAGE_NO_PROC) {
    buffer_for(MPI_PROC_NULL, data, count, type);
    request.envelope = kNullRankEnvelope;
    handle = MPI_MESSAGE_NULL;
    return;
  }
  const Comm& comm = *request.comm;
  UnexpectedMessage& message = *object_of<MatchedMessage>(handle).message;
  ringrun_runtime& runtime = comm.native->runtime;
  try {
    const PointToPoint receive{buffer_of(data, count, type), kAny, kAny};
    MessagePacker* packer = packer_for(request, receive.buffer);
    runtime.with_engine([&] {
      request.native = &request_message(
          runtime, false, message.origin->peer().rank(),
          [&] { return describe_receive(comm, receive, packer); },
          [&](TaggedRequest& transfer) { Matcher::deliver(message, transfer); });
      runtime.messenger().note_movement();
    });
  } catch (const std::exception& error) {
    throw request.for_own_handler(as_mpi_error(error));
  }
  free_handle<MatchedMessage>(handle, MPI_MESSAGE_NULL);
}

}  // namespace

[[gnu::flatten]] void api::Recv(void* buf, MPI_Count count, MPI_Datatype datatype, int source,
                                int tag, MPI_Comm comm, MPI_Status* status) {
  const Comm& owner = comm_of(comm);
  const PointToPoint receive = incoming(owner, buf, count, datatype, source, tag);
  if (receive.peer == MPI_PROC_NULL) return store_status(status, kNullRankEnvelope);
  const AnyPacker packer(receive.buffer);
  TaggedRequest transfer = describe_receive(owner, receive, packer.get());
  const int peer = world_rank_of(owner, receive.peer);
  Runtime& runtime = owner.native->runtime;
  runtime.with_engine([&] { pass_message(runtime, transfer, false, peer); });
  finish_receive(owner, transfer, receive.buffer, status);
}

[[gnu::flatten]] void api::Irecv(void* buf, MPI_Count count, MPI_Datatype datatype, int source,
                                 int tag, MPI_Comm comm, MPI_Request& request) {
  Comm& owner = comm_of(comm);
  const PointToPoint receive = incoming(owner, buf, count, datatype, source, tag);
  publish_request(owner, request, [&](Request& begun) { begin_receive(begun, receive); });
}

void api::Recv_init(void* buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                    MPI_Comm comm, MPI_Request& request) {
  Comm& owner = comm_of(comm);
  const PointToPoint receive = incoming(owner, buf, count, datatype, source, tag);
  publish_persistent_message(owner, receive.buffer, request,
                             [receive](Request& begun) { begin_receive(begun, receive); });
}

void api::Probe(int source, int tag, MPI_Comm comm, MPI_Status* status) {
  probe(comm_of(comm), source, tag, true, nullptr, status);
}

void api::Iprobe(int source, int tag, MPI_Comm comm, int& flag, MPI_Status* status) {
  flag = probe(comm_of(comm), source, tag, false, nullptr, status);
}

void api::Mprobe(int source, int tag, MPI_Comm comm, MPI_Message& message, MPI_Status* status) {
  probe(comm_of(comm), source, tag, true, &message, status);
}

void api::Improbe(int source, int tag, MPI_Comm comm, int& flag, MPI_Message& message,
                  MPI_Status* status) {
  flag = probe(comm_of(comm), source, tag, false, &message, status);
}

void api::Mrecv(void* buf, MPI_Count count, MPI_Datatype datatype, MPI_Message& message,
                MPI_Status* status) {
  Request request(comm_of_message(message));
  begin_matched_receive(request, buf, count, datatype, message);
  request.wait();
  store_status(status, request.envelope);
  if (request.failure != nullptr) throw request.for_own_handler(*request.failure);
}

void api::Imrecv(void* buf, MPI_Count count, MPI_Datatype datatype, MPI_Message& message,
                 MPI_Request& request) {
  publish_request(comm_of_message(message), request, [&](Request& begun) {
    begin_matched_receive(begun, buf, count, datatype, message);
  });
}

}  // namespace ringrun::detail::mpi
