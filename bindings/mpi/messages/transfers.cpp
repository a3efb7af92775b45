#include "bindings/mpi/messages/transfers.hpp"

#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi {
namespace {

constexpr std::uint64_t kCollectiveContextBit = std::uint64_t{1} << 62;

void post_transfer(Request& request, const std::byte* data, std::size_t bytes, int peer, int tag,
                   Traffic traffic) {
  const Comm& comm = *request.comm;
  const Group& group = comm.native->engine.group();
  const bool is_send = !request.receives;
  const int world_rank = peer == MPI_ANY_SOURCE ? kAny : group.world_ranks[peer];
  ringrun_runtime& runtime = comm.native->runtime;
  runtime.with_engine([&] {
    ringrun_request& pending = runtime.requests().take(runtime);
    pending.transfer = {
        .context = group.context | (traffic == Traffic::collective ? kCollectiveContextBit : 0),
        .source = is_send ? group.rank : peer,
        .tag = tag == MPI_ANY_TAG ? kAny : tag,
        .data = const_cast<std::byte*>(data),
        .bytes = bytes};
    pending.message = {&pending.transfer, is_send, world_rank};
    if (is_send) {
      runtime.messenger().peer(world_rank).tagged().send(pending.transfer);
    } else {
      runtime.messenger().matcher().post(pending.transfer);
    }
    runtime.messenger().note_movement();
    runtime.messenger().flush();
    if (!pending.transfer.done) runtime.note_new_request();
    request.native = &pending;
  });
}

}  // namespace

void begin_send(Request& request, const Buffer& buffer, int peer, int tag, Traffic traffic) {
  request.receives = false;
  if (peer == MPI_PROC_NULL) return;
  post_transfer(request, request.staging.input(buffer), buffer.bytes, peer, tag, traffic);
}

void begin_receive(Request& request, const Buffer& buffer, int peer, int tag, Traffic traffic) {
  request.receives = true;
  request.first_source = traffic == Traffic::program ? request.comm->first_peer : 0;
  request.envelope = kNullRankEnvelope;
  if (peer == MPI_PROC_NULL) return;
  post_transfer(request, request.staging.output(buffer), buffer.bytes, peer, tag, traffic);
}

bool RequestEnd::is_ready() { return request_.native == nullptr || request_.native->is_done(); }

Wait RequestEnd::describe() const {
  return describe_wait(*request_.native, request_.native->runtime->journal());
}

void RequestEnd::await_resume() const {
  request_.wait();
  if (const std::unique_ptr<MpiError> failure = std::move(request_.failure)) throw *failure;
}

}  // namespace ringrun::detail::mpi
