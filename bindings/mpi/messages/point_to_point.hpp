// What all sends and receives share: checking arguments, and describing them to the transport.
#pragma once

#include "bindings/mpi/messages/transfers.hpp"
#include "bindings/mpi/requests/receipt.hpp"
#include "runtime/messages.hpp"

namespace ringrun::detail::mpi {

// A ready send travels as a standard one, since a posted receive gives it no advantage.
enum class SendMode { standard, ready, synchronous, buffered };

// A checked send or receive. The peer is a rank of the communicator's `native`, kAny or
// MPI_PROC_NULL.
struct PointToPoint {
  Buffer buffer;
  int peer;
  int tag;
  Traffic traffic = Traffic::program;
};

inline int wanted_tag(int tag) { return tag == MPI_ANY_TAG ? kAny : checked_tag(tag); }

inline int wanted_source(const Comm& comm, int source) {
  static_assert(MPI_ANY_SOURCE == kAny);
  if (source == MPI_ANY_SOURCE || source == MPI_PROC_NULL) return source;
  return native_peer(comm, source, "the source");
}

// Programs pass a null buffer or type at the edge of a grid, where nothing moves.
inline Buffer buffer_for(int peer, const void* data, MPI_Count count, MPI_Datatype type) {
  if (peer != MPI_PROC_NULL) [[likely]] {
    return buffer_of(data, count, type);
  }
  return buffer_of(data, std::min<MPI_Count>(count, 0),
                   type == MPI_DATATYPE_NULL ? MPI_BYTE : type);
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

inline int world_rank_of(const Comm& comm, int peer) {
  return peer == kAny ? kAny : comm.native->engine.group().world_ranks[peer];
}

// The program's messages carry their sender's rank in its own group, which on an intercommunicator
// is what the receiver knows it by.
inline TaggedRequest describe_transfer(const Comm& comm, const PointToPoint& message, int source,
                                       MessagePacker* packer, SendMode mode,
                                       bool outlasts_losses = false) {
  const bool is_programs = message.traffic == Traffic::program;
  const int label =
      label_of(*message.buffer.type) | (mode == SendMode::ready ? kReadyModeLabel : 0);
  return {.context = context_in(message.traffic, comm.native->engine.group().context),
          .source = source,
          .tag = message.tag,
          .data = message.buffer.first_byte(),
          .bytes = message.buffer.bytes,
          .synchronous = mode == SendMode::synchronous,
          .label = static_cast<std::uint16_t>(is_programs ? label : 0),
          .packer = packer,
          .outlasts_losses = outlasts_losses};
}

inline TaggedRequest describe_send(const Comm& comm, const PointToPoint& send,
                                   MessagePacker* packer, SendMode mode) {
  const int source =
      send.traffic == Traffic::program ? comm.rank : comm.native->engine.group().rank;
  return describe_transfer(comm, send, source, packer, mode);
}

inline TaggedRequest describe_receive(const Comm& comm, const PointToPoint& receive,
                                      MessagePacker* packer, bool has_request = false) {
  const bool is_shifted = receive.traffic == Traffic::program && receive.peer != kAny;
  return describe_transfer(comm, receive, receive.peer - (is_shifted ? comm.first_peer : 0), packer,
                           SendMode::standard, has_request);
}

inline MessagePacker* packer_for(Request& request, const Buffer& buffer) {
  if (!AnyPacker::may_be_needed(buffer)) return nullptr;
  return request.packing.emplace(buffer, false).packer.get();
}

// In transfers.cpp. The mode is not `buffered`.
void begin_send(Request& request, const PointToPoint& send, SendMode mode);
void begin_receive(Request& request, const PointToPoint& receive);
// A send whose buffer is free at once. What cannot go now goes on from a copy, as the request that
// is returned; `request` has then ended.
std::shared_ptr<Request> begin_copied_send(Request& request, const PointToPoint& send);

// In buffers.cpp.
void begin_buffered_send(Request& request, const PointToPoint& send);

// Fills in the status of a blocking receive that is done, and throws its error.
inline void finish_receive(const Comm& comm, const TaggedRequest& receive, const Buffer& buffer,
                           MPI_Status* status) {
  store_status(status, envelope_of(receive));
  if (!needs_examining(receive)) [[likely]] {
    return;
  }
  const auto failure =
      examine(receive, comm, receive.packer != nullptr ? type_if_scattered(buffer) : nullptr);
  if (failure != nullptr) throw MpiError(*failure);
}

// Makes a persistent request, which `begin` starts each time.
template <typename Begin>
void publish_persistent_message(Comm& comm, const Buffer& buffer, MPI_Request& handle,
                                Begin begin) {
  publish_request(comm, handle, [&](Request& prepared) {
    prepared.active = false;
    prepared.is_point_to_point = true;
    prepared.begin = [begin, type = Ref(*buffer.type)](Request& request) { begin(request); };
  });
}

}  // namespace ringrun::detail::mpi
