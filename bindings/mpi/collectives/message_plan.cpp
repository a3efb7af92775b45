#include "bindings/mpi/collectives/message_plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/per_thread.hpp"
#include "bindings/mpi/collectives/forms.hpp"
#include "bindings/mpi/core/environment.hpp"
#include "bindings/mpi/datatypes/buffer_cursor.hpp"
#include "collectives/mpi_names.hpp"
#include "runtime/runtime.hpp"

namespace ringrun::detail::mpi {
namespace {

// Ranks compare only the calls that none of them could leave out. With other libraries, programs
// get by without a call that moves nothing, as at a node without edges or with MPI_PROC_NULL as
// root.
void note_for_comparison(const Comm& comm, Collective collective) {
  const bool involves_all = comm.is_inter()
                                ? needs_every_rank(collective)
                                : comm.topology != nullptr && comm.topology->kind == MPI_CART;
  if (!involves_all) return;
  comm.native->runtime.with_engine([&] { comm.native->engine.note_outside_call(collective); });
}

// Calls of different kinds never match, so ranks that disagree get a verdict and no wrong data.
int next_tag(Comm& comm, Collective collective) {
  constexpr std::uint32_t kKinds = 16;
  static_assert(kCollectiveNames.size() <= kKinds);
  note_for_comparison(comm, collective);
  // The program orders its collectives on one communicator, even from several threads.
  const std::uint32_t call = comm.collectives_by_messages.load(std::memory_order_relaxed);
  comm.collectives_by_messages.store(call + 1, std::memory_order_relaxed);
  return static_cast<int>((call * kKinds + static_cast<std::uint32_t>(collective)) & INT32_MAX);
}

// The messages of one round. An error waits until all have ended, since they use this memory.
class Flight {
 public:
  void begin(const Round& round, Comm& comm, int tag) {
    const std::size_t transfers = round.sends.size() + round.receives.size();
    if (messages_.size() < transfers) messages_ = std::vector<Message>(transfers);
    count_ = 0;
    const int self = ringrun_rank(comm.native);
    for (const auto& [buffer, peer] : round.sends) {
      if (peer != self) begin_send(add(comm, peer, 0), buffer, peer, tag, Traffic::collective);
    }
    for (const auto& [buffer, peer] : round.receives) {
      if (peer != self)
        begin_receive(add(comm, peer, buffer.bytes), buffer, peer, tag, Traffic::collective);
    }
    copy_own_blocks(round, self);
  }

  std::size_t count() const { return count_; }
  Request& request(std::size_t index) { return *messages_[index].request; }

  // For a message that has ended.
  void retire(std::size_t index) {
    Message& message = messages_[index];
    Request& ended = *message.request;
    if (ended.failure != nullptr) {
      note_failure(index, *ended.failure);
    } else if (!failure_ && ended.envelope.bytes < message.expected_bytes) {
      const std::string block = describe_block(message, std::to_string(ended.envelope.bytes));
      warn_once("short block", fmt::format("in {}, {}", CallName::current(), block));
    }
    message.request.reset();
  }

  void note_failure(std::size_t index, const MpiError& error) {
    if (error.error_code() != MPI_ERR_TRUNCATE) return note(error);
    note({MPI_ERR_TRUNCATE, describe_block(messages_[index], "more")});
  }
  void note(const MpiError& error) {
    if (!failure_) failure_.emplace(error);
  }
  void throw_any_failure() {
    if (failure_) throw MpiError(*std::exchange(failure_, std::nullopt));
  }

 private:
  struct Message {
    std::optional<Request> request;
    int peer = 0;
    std::size_t expected_bytes = 0;
  };

  Request& add(Comm& comm, int peer, std::size_t expected_bytes) {
    Message& message = messages_[count_++];
    message.peer = peer;
    message.expected_bytes = expected_bytes;
    return message.request.emplace(comm);
  }

  void copy_own_blocks(const Round& round, int self) {
    auto send = round.sends.begin();
    for (const auto& [buffer, peer] : round.receives) {
      if (peer != self) continue;
      send = std::ranges::find(send, round.sends.end(), self, &Round::Transfer::peer);
      if (send == round.sends.end()) {
        return note({MPI_ERR_TOPOLOGY,
                     "this rank is its own source more often than its own "
                     "destination"});
      }
      const Buffer& sent = send++->buffer;
      if (sent.bytes > buffer.bytes) {
        note({MPI_ERR_TRUNCATE, fmt::format("this rank sends itself {} bytes but expects {}",
                                            sent.bytes, buffer.bytes)});
      }
      copy_typed(sent, buffer);
    }
  }

  static std::string describe_block(const Message& message, const std::string& sent) {
    const ringrun_comm* native = message.request->comm->native;
    return fmt::format(
        "rank {} expected a block of {} bytes, and rank {} sent {}; MPI requires both ends of a "
        "block to give it the same size",
        ringrun_world_rank(native, ringrun_rank(native)), message.expected_bytes,
        ringrun_world_rank(native, message.peer), sent);
  }

  std::vector<Message> messages_;
  std::size_t count_ = 0;
  std::optional<MpiError> failure_;
};

// The end of a message, whose wait names the collective even if the program is in MPI_Wait.
class BlockEnd final : public Awaited {
 public:
  explicit BlockEnd(Request& request) : end_(request) {}

  bool is_ready() override { return end_.is_ready(); }
  Wait describe() const override {
    Wait wait = end_.describe();
    wait.call = name_wait(function_, wait.call);
    return wait;
  }
  void await_resume() const { end_.await_resume(); }

 private:
  RequestEnd end_;
  const char* function_ = CallName::current();
};

// `comm` outlives the task.
Task follow_plan(std::shared_ptr<const MessagePlan> plan, Comm* comm, int tag) {
  if (const std::optional<EvenCall>& call = plan->reduction) {
    Request reduction(*comm->local);
    begin_call(*call, *comm->local, reduction.staging, &reduction.native);
    co_await end_of(reduction);
  }
  Flight flight;
  for (const Round& round : plan->rounds) {
    flight.begin(round, *comm, tag);
    for (std::size_t index = 0; index < flight.count(); ++index) {
      try {
        co_await BlockEnd(flight.request(index));
      } catch (const MpiError& error) {
        flight.note_failure(index, error);
      }
      flight.retire(index);
    }
  }
  flight.throw_any_failure();
}

void hold_types(MessagePlan& plan) {
  if (plan.reduction) hold_type(plan.held, plan.reduction->input);
  for (const Round& round : plan.rounds) {
    for (const Round::Transfer& send : round.sends) hold_type(plan.held, send.buffer);
    for (const Round::Transfer& receive : round.receives) hold_type(plan.held, receive.buffer);
  }
}

}  // namespace

void run_plan(Comm& comm, const CallForm& form, MessagePlan plan) {
  refuse_in_operator();
  if (form.request != nullptr) hold_types(plan);
  const auto task_on = [kept = std::make_shared<const MessagePlan>(std::move(plan))](Comm& used) {
    return follow_plan(kept, &used, next_tag(used, kept->collective));
  };
  if (form.is_persistent) {
    publish_persistent(comm, form,
                       [task_on](Request& request, Comm& own) { request.start(task_on(own)); });
  } else if (form.request != nullptr) {
    publish_request(comm, *form.request, [&](Request& request) { request.start(task_on(comm)); });
  } else {
    run_task(task_on(comm));
  }
}

void run_round(Comm& comm, Collective collective, const Round& round) {
  refuse_in_operator();
  auto& flight = per_thread<Flight>();
  flight.begin(round, comm, next_tag(comm, collective));
  for (std::size_t index = 0; index < flight.count(); ++index) {
    flight.request(index).wait();
    flight.retire(index);
  }
  flight.throw_any_failure();
}

}  // namespace ringrun::detail::mpi
