// A send and a receive in one call.
#include <fmt/format.h>

#include "bindings/mpi/messages/api.hpp"
#include "bindings/mpi/messages/point_to_point.hpp"

namespace ringrun::detail::mpi {
namespace {

// The send of a request that receives. It is never cancelled, since a status could not tell of it.
class AccompanyingSend final : public RequestExtension {
 public:
  explicit AccompanyingSend(std::shared_ptr<Request> send) : send_(std::move(send)) {}

  ringrun_request* unfinished() const override { return send_->unfinished(); }
  void report(Request& request, MPI_Status* status, bool is_last) override {
    RequestExtension::report(request, status, is_last);
    send_->wait();
    if (request.failure == nullptr) request.failure = std::move(send_->failure);
  }

 private:
  std::shared_ptr<Request> send_;
};

bool has_one_buffer(const PointToPoint& send, const PointToPoint& receive) {
  const bool is_same = send.buffer.origin == receive.buffer.origin &&
                       send.buffer.type == receive.buffer.type && send.buffer.bytes > 0 &&
                       receive.buffer.bytes > 0;
  if (is_same) [[unlikely]] {
    warn_once("one buffer of an exchange",
              fmt::format("{} was given one buffer for both of its messages; the old data was "
                          "sent, but MPI asks for MPI_Sendrecv_replace there",
                          CallName::current()));
  }
  return is_same;
}

void begin_exchange(Request& request, const PointToPoint& send, const PointToPoint& receive,
                    bool replaces) {
  if (receive.peer == MPI_PROC_NULL) {
    request.envelope = kNullRankEnvelope;
    return begin_send(request, send, SendMode::standard);
  }
  std::shared_ptr<Request> unfinished_send;
  if (replaces) {
    Request copied(*request.comm);
    unfinished_send = begin_copied_send(copied, send);
    begin_receive(request, receive);
  } else {
    unfinished_send = std::make_shared<Request>(*request.comm);
    begin_receive(request, receive);
    begin_send(*unfinished_send, send, SendMode::standard);
  }
  if (unfinished_send != nullptr)
    request.extension = std::make_unique<AccompanyingSend>(std::move(unfinished_send));
}

void exchange_in_place(Comm& comm, const PointToPoint& send, const PointToPoint& receive,
                       MPI_Status* status) {
  Request request(comm);
  begin_exchange(request, send, receive, true);
  request.wait();
  if (request.is_pending()) fail(MPIX_ERR_PROC_FAILED, request.pending_error().what());
  store_status(status, request.envelope);
  if (request.extension != nullptr) request.extension->report(request, status, true);
  if (request.failure != nullptr) throw MpiError(*request.failure);
}

void exchange(const Comm& comm, const PointToPoint& send, const PointToPoint& receive,
              MPI_Status* status) {
  const bool sends = send.peer != MPI_PROC_NULL;
  const bool receives = receive.peer != MPI_PROC_NULL;
  const AnyPacker packer(send.buffer);
  const AnyPacker unpacker(receive.buffer);
  TaggedRequest outbound = describe_send(comm, send, packer.get(), SendMode::standard);
  TaggedRequest inbound = describe_receive(comm, receive, unpacker.get());
  const int destination = sends ? world_rank_of(comm, send.peer) : kAny;
  const int source = receives ? world_rank_of(comm, receive.peer) : kAny;
  Runtime& runtime = comm.native->runtime;
  runtime.with_engine([&] {
    if (receives) start_message(runtime, inbound, false, source);
    if (sends) start_message(runtime, outbound, true, destination);
    if (sends) await_message(runtime, {&outbound, true, destination});
    if (receives) await_message(runtime, {&inbound, false, source});
  });
  outbound.throw_if_interrupted();
  inbound.throw_if_interrupted();
  if (!receives) return store_status(status, kNullRankEnvelope);
  finish_receive(comm, inbound, receive.buffer, status);
}

}  // namespace

void api::Sendrecv(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest,
                   int sendtag, void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                   int source, int recvtag, MPI_Comm comm, MPI_Status* status) {
  Comm& owner = comm_of(comm);
  const PointToPoint send = outgoing(owner, sendbuf, sendcount, sendtype, dest, sendtag);
  const PointToPoint receive = incoming(owner, recvbuf, recvcount, recvtype, source, recvtag);
  if (has_one_buffer(send, receive)) return exchange_in_place(owner, send, receive, status);
  exchange(owner, send, receive, status);
}

void api::Sendrecv_replace(void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int sendtag,
                           int source, int recvtag, MPI_Comm comm, MPI_Status* status) {
  Comm& owner = comm_of(comm);
  exchange_in_place(owner, outgoing(owner, buf, count, datatype, dest, sendtag),
                    incoming(owner, buf, count, datatype, source, recvtag), status);
}

void api::Isendrecv(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest,
                    int sendtag, void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                    int source, int recvtag, MPI_Comm comm, MPI_Request& request) {
  Comm& owner = comm_of(comm);
  const PointToPoint send = outgoing(owner, sendbuf, sendcount, sendtype, dest, sendtag);
  const PointToPoint receive = incoming(owner, recvbuf, recvcount, recvtype, source, recvtag);
  publish_request(owner, request, [&](Request& begun) {
    begin_exchange(begun, send, receive, has_one_buffer(send, receive));
  });
}

void api::Isendrecv_replace(void* buf, MPI_Count count, MPI_Datatype datatype, int dest,
                            int sendtag, int source, int recvtag, MPI_Comm comm,
                            MPI_Request& request) {
  Comm& owner = comm_of(comm);
  const PointToPoint send = outgoing(owner, buf, count, datatype, dest, sendtag);
  const PointToPoint receive = incoming(owner, buf, count, datatype, source, recvtag);
  publish_request(owner, request,
                  [&](Request& begun) { begin_exchange(begun, send, receive, true); });
}

}  // namespace ringrun::detail::mpi
