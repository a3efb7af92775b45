// Requests that nobody waits for: buffered sends, and those that the program has freed.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "bindings/mpi/core/task.hpp"

namespace ringrun::detail::mpi {

struct Request;

// Keeps requests until they are done. The engine's lock guards it.
class Backlog {
 public:
  // Sweeps out those that are done each time that the memory held has doubled. Sweeping then takes
  // linear time in all, and they never hold more memory than the others did at the last sweep.
  void add(std::shared_ptr<Request> request);

  // Ends when all that were added before it began are done. They must have no communicator, which
  // could not be freed within a task.
  Task flush();
  // Blocks until its messages with this context are done. It takes the engine's lock.
  void finish_messages(std::uint64_t context);

 private:
  struct Entry {
    std::shared_ptr<Request> request;
    std::uint64_t number;
  };
  static constexpr std::size_t kFirstSweepBytes = 16 << 10;

  const ringrun_request* oldest_unfinished(std::uint64_t end_number);

  std::deque<Entry> entries_;
  std::uint64_t added_ = 0;
  std::size_t held_bytes_ = 0;
  std::size_t next_sweep_bytes_ = kFirstSweepBytes;
};

// Lets a freed request finish by itself.
void detach(std::unique_ptr<Request> freed);
// The same for a send with no communicator, which finish_detached_sends() is to wait for.
void detach_send(std::shared_ptr<Request> send);
// The same for an operation that may never be done.
void keep_until_done(std::shared_ptr<Request> request);

// Returns once the messages need no further call from this rank.
void finish_detached_sends();
// Returns once a communicator's freed and buffered messages are done, receives too.
void finish_detached_on(const ringrun_comm& comm);
// After the runtime has ended.
void forget_detached();

}  // namespace ringrun::detail::mpi
