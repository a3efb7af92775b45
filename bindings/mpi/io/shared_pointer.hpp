// The shared file pointer. It is a counter that only grows, plus a bias that every rank knows.
//
// An independent call adds to the counter. A collective call changes only the bias: once all ranks
// are in it, the counter equals the greatest value that any of them has seen.
//
// The counter is rank 0's. Ranks that share memory add to it themselves. Otherwise rank 0 serves
// their claims, on the progress thread while its program computes.
#pragma once

#include "bindings/mpi/io/turns.hpp"
#include "bindings/mpi/requests/request.hpp"
#include "runtime/progress_thread.hpp"
#include "transport/shm/heap.hpp"

namespace ringrun::detail::mpi::io {

class SharedPointer {
 public:
  explicit SharedPointer(Comm& comm);

  // Collective.
  void open(MPI_Count position);
  // Once no rank will use it again.
  void close();

  bool needs_messages() const { return comm_.size > 1 && address_.extent.bytes == 0; }
  // Its users take these, so that a rank's calls move the pointer in their order.
  Turns& turns() { return turns_; }

  // Moves the pointer on by `bytes`, and gives where it was.
  Task claim(MPI_Count bytes, MPI_Count& position);
  // Collective. The same for all ranks, in their order.
  Task claim_in_order(MPI_Count bytes, MPI_Count& position);

  // For collective calls. `counter` is the greatest highest_seen() of all ranks.
  MPI_Count highest_seen() const { return highest_seen_; }
  MPI_Count position_at(MPI_Count counter) const { return counter + bias_; }
  void move_to(MPI_Count position, MPI_Count counter) { bias_ = position - counter; }

 private:
  using Counter = std::atomic<MPI_Count>;
  struct FreeCounter {
    void operator()(Counter* counter) const noexcept;
  };

  void keep_counter_if_interrupted() noexcept;
  Task serve_claims();
  Task end_service();
  Task ask_keeper(MPI_Count bytes, MPI_Count& counter);
  Counter& mapped_counter();
  Wait describe_wait() const;

  Comm& comm_;
  Turns turns_;
  std::atomic<MPI_Count> bias_ = 0;
  MPI_Count highest_seen_ = 0;  // under the engine's lock
  HeapAddress address_;         // of the counter, if all ranks can map it
  std::shared_ptr<const Mapping> mapping_;

  // Rank 0 has these.
  std::unique_ptr<Counter, FreeCounter> counter_;
  std::optional<ProgressHold> progress_;
  std::unique_ptr<Request> service_;
};

}  // namespace ringrun::detail::mpi::io
