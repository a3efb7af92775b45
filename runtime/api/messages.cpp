#include <fmt/format.h>

#include <algorithm>

#include "runtime/api/boundary.hpp"
#include "transport/messaging/device_packer.hpp"

namespace ringrun::detail {

[[gnu::noinline]] void throw_truncated(const TaggedRequest& transfer) {
  throw Error(
      Fault::truncated,
      fmt::format("a message of {} bytes from rank {} with tag {} was truncated to a buffer of {}",
                  transfer.message_bytes, transfer.source, transfer.tag, transfer.bytes),
      "receive into a larger buffer; ringrun_probe tells the size");
}

void store_envelope(const MessageWait& message, ringrun_envelope* envelope) {
  const TaggedRequest& transfer = *message.transfer;
  const std::size_t bytes =
      message.is_send ? transfer.bytes : std::min(transfer.bytes, transfer.message_bytes);
  if (envelope != nullptr)
    *envelope = {transfer.source, transfer.tag, bytes, transfer.cancelled ? 1 : 0};
}

}  // namespace ringrun::detail

using namespace ringrun::detail;

namespace {

static_assert(RINGRUN_ANY_SOURCE == kAny && RINGRUN_ANY_TAG == kAny);

void check_message_buffer(const void* data, std::size_t bytes, std::string_view call) {
  check_buffer(data, bytes, call, "buffer");
  if (bytes > PTRDIFF_MAX)
    refuse_argument(call, "the size is more than memory can hold",
                    "check for a negative or uninitialized size");
}

// Returns the source's world rank.
int check_pattern(const ringrun_comm* comm, int source, int tag, std::string_view call) {
  required(comm, call, "communicator");
  if (tag != kAny) check_tag(tag, call);
  if (source == kAny) return kAny;
  check_rank(*comm, source, call, "source");
  return comm->engine.group().world_ranks[source];
}

// Without a request, it returns when the transfer is done.
template <typename Describe>
void run_message(ringrun_runtime& runtime, bool is_send, int peer, Describe describe,
                 ringrun_envelope* envelope, ringrun_request** request) {
  if (request != nullptr) {
    return runtime.with_engine(
        [&] { *request = &request_message(runtime, is_send, peer, describe); });
  }
  TaggedRequest transfer = describe();
  runtime.with_engine([&] { pass_message(runtime, transfer, is_send, peer); });
  store_envelope({&transfer, is_send, peer}, envelope);
  if (transfer.is_truncated()) throw_truncated(transfer);
}

// The same in a process that may have GPU memory.
[[gnu::noinline]] void run_any_message(ringrun_comm& comm, bool is_send, int peer,
                                       TaggedRequest described, ringrun_envelope* envelope,
                                       ringrun_request** request) {
  std::shared_ptr<MessagePacker> packer;
  try {
    if (!comm.runtime.is_forked_copy())
      packer = packer_if_on_gpu(described.data, described.bytes, comm.stream);
  } catch (const Error& error) {
    if (error.fault() == Fault::invalid_argument) throw;
    comm.runtime.with_engine([] { throw; });  // a failed GPU fails the job
  }
  described.packer = packer.get();
  run_message(
      comm.runtime, is_send, peer, [&] { return described; }, envelope, request);
  if (request != nullptr) (*request)->packer = std::move(packer);
}

[[gnu::flatten]] ringrun_status send_message(ringrun_comm* comm, const void* data, size_t bytes,
                                             int destination, int tag, bool synchronous,
                                             ringrun_request** request) {
  if (TracedCall::is_wanted())
    return call_traced(synchronous ? "send_synchronous" : "send",
                       {.bytes = static_cast<std::int64_t>(bytes), .peer = destination, .tag = tag},
                       send_message, comm, data, bytes, destination, tag, synchronous, request);
  return guarded([&] {
    check_rank(required(comm, "send", "communicator"), destination, "send", "destination");
    check_tag(tag, "send");
    check_message_buffer(data, bytes, "send");
    const Group& group = comm->engine.group();
    auto* const source = static_cast<std::byte*>(const_cast<void*>(data));
    const auto describe = [&] {
      return TaggedRequest{group.context, group.rank, tag, source, bytes, synchronous};
    };
    const int peer = group.world_ranks[destination];
    if (gpu::may_have_driver()) [[unlikely]] {
      return run_any_message(*comm, true, peer, describe(), nullptr, request);
    }
    run_message(comm->runtime, true, peer, describe, nullptr, request);
  });
}

}  // namespace

ringrun_status ringrun_send(ringrun_comm* comm, const void* data, size_t bytes, int destination,
                            int tag, ringrun_request** request) {
  return send_message(comm, data, bytes, destination, tag, false, request);
}

ringrun_status ringrun_send_synchronous(ringrun_comm* comm, const void* data, size_t bytes,
                                        int destination, int tag, ringrun_request** request) {
  return send_message(comm, data, bytes, destination, tag, true, request);
}

[[gnu::flatten]] ringrun_status ringrun_recv(ringrun_comm* comm, void* data, size_t capacity_bytes,
                                             int source, int tag, ringrun_envelope* envelope,
                                             ringrun_request** request) {
  if (TracedCall::is_wanted())
    return call_traced(
        "recv", {.bytes = static_cast<std::int64_t>(capacity_bytes), .peer = source, .tag = tag},
        ringrun_recv, comm, data, capacity_bytes, source, tag, envelope, request);
  return guarded([&] {
    const int peer = check_pattern(comm, source, tag, "recv");
    check_message_buffer(data, capacity_bytes, "recv");
    const auto describe = [&] {
      return TaggedRequest{comm->engine.group().context, source, tag, static_cast<std::byte*>(data),
                           capacity_bytes};
    };
    if (gpu::may_have_driver()) [[unlikely]] {
      return run_any_message(*comm, false, peer, describe(), envelope, request);
    }
    run_message(comm->runtime, false, peer, describe, envelope, request);
  });
}

ringrun_status ringrun_probe(ringrun_comm* comm, int source, int tag, int* found,
                             ringrun_envelope* envelope) {
  if (TracedCall::is_wanted())
    return call_traced<CallKind::poll>("probe", {.peer = source, .tag = tag}, ringrun_probe, comm,
                                       source, tag, found, envelope);
  return guarded([&] {
    const int peer = check_pattern(comm, source, tag, "probe");
    ringrun_runtime& runtime = comm->runtime;
    const TaggedRequest pattern{comm->engine.group().context, source, tag};
    runtime.with_engine([&] {
      const UnexpectedMessage* message = probe_message(runtime, pattern, peer, found == nullptr);
      if (found != nullptr) *found = message != nullptr ? 1 : 0;
      if (message != nullptr && envelope != nullptr) {
        *envelope = {source_of(message->header), message->header.tag, message->header.length_bytes,
                     0};
      }
    });
  });
}
