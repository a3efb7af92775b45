#include "bindings/mpi/io/shared_pointer.hpp"

#include <algorithm>

#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/io/byte_range.hpp"
#include "bindings/mpi/io/tags.hpp"
#include "bindings/mpi/messages/transfers.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi::io {
namespace {

constexpr int kKeeper = 0;
constexpr MPI_Count kLastClaim = -1;

bool shares_memory(const Comm& comm, const Wiring& wiring) {
  return wiring.shm() != nullptr && std::ranges::all_of(peers_of(comm), [&](int world_rank) {
           return wiring.local_rank_of(world_rank) >= 0;
         });
}

}  // namespace

void SharedPointer::FreeCounter::operator()(Counter* counter) const noexcept {
  ringrun_free(environment.runtime, counter);
}

SharedPointer::SharedPointer(Comm& comm)
    : comm_(comm), turns_([this] { return describe_wait(); }) {}

void SharedPointer::open(MPI_Count position) {
  Runtime& runtime = comm_.native->runtime;
  bias_ = position;
  if (comm_.rank == kKeeper) {
    counter_.reset(new (runtime.allocate(sizeof(Counter), alignof(Counter))) Counter(0));
    runtime.with_engine([&] {
      if (!shares_memory(comm_, runtime.wiring())) return;
      address_ = runtime.wiring().shm()->heap().locate(counter_.get(), sizeof(Counter));
    });
  }
  const ringrun_status status =
      ringrun_broadcast(comm_.native, &address_, sizeof address_, kKeeper, nullptr);
  if (status != RINGRUN_OK) keep_counter_if_interrupted();
  check(status);
  if (comm_.rank != kKeeper || !needs_messages()) return;
  progress_.emplace(runtime);
  service_ = std::make_unique<Request>(comm_);
  service_->start(serve_claims());
}

void SharedPointer::close() {
  try {
    if (service_) run_task(end_service());
  } catch (const MpiError&) {
    if (!comm_.native->engine.interruption()) throw;  // which ends the service too
  }
  if (service_) service_->wait();
  service_.reset();
  progress_.reset();
  keep_counter_if_interrupted();
  counter_.reset();
  mapping_.reset();
}

// A rank that does not know yet may still add to it.
void SharedPointer::keep_counter_if_interrupted() noexcept {
  if (comm_.native->engine.interruption()) std::ignore = counter_.release();
}

Task SharedPointer::serve_claims() {
  Request transfer(comm_);
  MPI_Count number = 0;
  const Buffer buffer = raw_bytes(&number, sizeof number);
  while (true) {
    begin_receive(transfer, buffer, MPI_ANY_SOURCE, kClaimTag, Traffic::collective);
    co_await end_of(transfer);
    if (number == kLastClaim) co_return;
    number = counter_->fetch_add(number, std::memory_order_relaxed);
    begin_send(transfer, buffer, transfer.envelope.source, kGrantTag, Traffic::collective);
    co_await end_of(transfer);
  }
}

Task SharedPointer::end_service() {
  Request send(comm_);
  begin_send(send, raw_bytes(&kLastClaim, sizeof kLastClaim), kKeeper, kClaimTag,
             Traffic::collective);
  co_await end_of(send);
}

Task SharedPointer::ask_keeper(MPI_Count bytes, MPI_Count& counter) {
  Request send(comm_);
  Request receive(comm_);
  begin_receive(receive, raw_bytes(&counter, sizeof counter), kKeeper, kGrantTag,
                Traffic::collective);
  begin_send(send, raw_bytes(&bytes, sizeof bytes), kKeeper, kClaimTag, Traffic::collective);
  Condition granted([&] { return end_of(receive).is_ready(); }, [this] { return describe_wait(); });
  co_await granted;
  co_await end_of(send);
  co_await end_of(receive);
}

SharedPointer::Counter& SharedPointer::mapped_counter() {
  if (counter_) return *counter_;
  if (!mapping_) mapping_ = comm_.native->runtime.wiring().shm()->heap().view(address_.extent);
  return *reinterpret_cast<Counter*>(mapping_->data() + address_.offset_bytes);
}

Task SharedPointer::claim(MPI_Count bytes, MPI_Count& position) {
  Turn turn(turns_);
  co_await turn;
  MPI_Count counter = 0;
  if (comm_.rank != kKeeper && needs_messages()) {
    co_await ask_keeper(bytes, counter);
  } else {
    counter = mapped_counter().fetch_add(bytes, std::memory_order_relaxed);
  }
  highest_seen_ = checked_sum(counter, bytes);
  position = position_at(counter);
}

Task SharedPointer::claim_in_order(MPI_Count bytes, MPI_Count& position) {
  struct Claim {
    MPI_Count bytes;
    MPI_Count highest_seen;
  };
  const Claim own{bytes, highest_seen_};
  std::vector<Claim> claims(comm_.size);
  ringrun_request* gathering = nullptr;
  check(ringrun_all_gather(comm_.native, &own, claims.data(), sizeof own, &gathering));
  co_await completion_of(gathering);

  const MPI_Count counter = std::ranges::max(claims, {}, &Claim::highest_seen).highest_seen;
  MPI_Count next = position_at(counter);
  for (int rank = 0; rank < comm_.size; ++rank) {
    if (rank == comm_.rank) position = next;
    next = checked_sum(next, claims[rank].bytes);
  }
  move_to(next, counter);
}

Wait SharedPointer::describe_wait() const {
  if (!comm_.native->engine.is_idle()) return comm_.native->engine.describe_wait();
  const int keeper = ringrun_world_rank(comm_.native, kKeeper);
  return {.call = "shared file pointer kept by rank " + std::to_string(keeper),
          .context = kWorldContext,
          .peers = {keeper}};
}

}  // namespace ringrun::detail::mpi::io
